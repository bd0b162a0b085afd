import type { VNode } from 'preact';
import { describeTarget } from '../../../admin/wording.js';
import { useRead } from '../live.js';
import { Badge, Card, Heading, line, When } from '../parts/basics.js';
import { PagedTable, usePaging } from '../parts/table.js';

export function History(): VNode {
  const paging = usePaging();
  return (
    <>
      <Heading title="History" />
      <Card title="Actions from the console and the command line">
        <PagedTable
          loaded={useRead('history', paging.page)}
          paging={paging}
          idOf={({ id }) => id}
          empty="No action has been taken."
          columns={[
            ['When', ({ startedAt }) => <When time={startedAt} />],
            ['Who', ({ actor }) => line(actor)],
            ['Action', ({ action }) => action],
            ['Target', ({ target }) => <code>{line(describeTarget(target))}</code>],
            ['State', ({ state }) => <Badge word={state} />],
            ['Changed', ({ changed }) => changed, 'number'],
            [
              'Reason',
              ({ reason, error }) => (
                <>
                  {line(reason)} {error && <span class="loud bad">{line(error)}</span>}
                </>
              ),
              'wide',
            ],
          ]}
        />
      </Card>
    </>
  );
}
