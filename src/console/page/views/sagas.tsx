import type { VNode } from 'preact';
import { SAGA_STATUSES } from '../../../sagas/types.js';
import type { Status } from '../feeds.js';
import { useRead } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { Badge, Card, Heading, line, When } from '../parts/basics.js';
import { Choice, Search } from '../parts/fields.js';
import { SagaCounts } from '../parts/saga-counts.js';
import { PagedTable, usePaging } from '../parts/table.js';
import { goTo, linkTo, type Route } from '../route.js';

export function Sagas({
  params,
  counts,
}: {
  params: Route['params'];
  counts: Status['sagas'];
}): VNode {
  const { name } = params;
  const status = SAGA_STATUSES.find((each) => each === params.status);
  const paging = usePaging([name, status]);
  const loaded = useRead('sagas', { name, status, ...paging.page });
  const names = [...new Set(counts?.groups.map((group) => group.name))];
  // Each is offered only where the list on show holds every saga that it would touch.
  const tools = !!loaded.data?.items.length && (
    <>
      {status === 'stuck' && (
        <ActionButton action="sagas.retry" target={{ all: true, name }} label="Retry all" />
      )}
      {name && !status && (
        <ActionButton action="sagas.cancel" target={{ all: true, name }} label="Cancel all" />
      )}
    </>
  );
  return (
    <>
      <Heading title="Sagas">
        <Search label="Go to an id" onSubmit={(id) => id && goTo('saga', { id })} />
        <Choice
          label="Any name"
          value={name}
          choices={names}
          onChange={(chosen) => goTo('sagas', { status, name: chosen })}
        />
      </Heading>
      <div class="card">
        <SagaCounts counts={counts} name={name} chosen={status} />
      </div>
      <Card title={`Newest ${status ?? ''} sagas`} tools={tools}>
        <PagedTable
          loaded={loaded}
          paging={paging}
          idOf={({ id }) => id}
          empty="There are no such sagas."
          columns={[
            ['Id', ({ id }) => <a href={linkTo('saga', { id })}>{line(id)}</a>],
            ['Saga', (saga) => `${line(saga.name)} v${saga.version}`],
            ['Status', (saga) => <Badge word={saga.status} />],
            ['Started', ({ createdAt }) => <When time={createdAt} />],
            ['Updated', ({ updatedAt }) => <When time={updatedAt} />],
            ['Error', ({ problem, cause }) => line((problem ?? cause)?.message), 'wide'],
          ]}
        />
      </Card>
    </>
  );
}
