import type { VNode } from 'preact';
import type { GroupName } from '../../../events/operate/types.js';
import { useRead } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import { Badge, Card, Expandable, line, When } from '../parts/basics.js';
import { PagedTable, usePaging } from '../parts/table.js';

/** The dead letters of a group, or of one key in it. */
export function DeadLetters({ of }: { of: GroupName & { key?: string } }): VNode {
  const paging = usePaging(of);
  const loaded = useRead('deadLetters', { ...of, ...paging.page });
  const tools = !!loaded.data?.items.length && (
    <>
      <ActionButton action="dead-letters.retry" target={{ ...of, all: true }} label="Retry all" />
      <ActionButton action="dead-letters.delete" target={{ ...of, all: true }} label="Delete all" />
    </>
  );
  return (
    <Card title="Dead letters" tools={tools}>
      <PagedTable
        loaded={loaded}
        paging={paging}
        idOf={({ id }) => id}
        empty="There are no dead letters."
        columns={[
          ['Key', ({ key }) => key && line(key)],
          ['Event', ({ sequence }) => sequence, 'number'],
          ['Type', ({ type }) => type && line(type)],
          ['Cause', ({ cause }) => <Badge word={cause} />],
          ['Set aside', ({ createdAt }) => <When time={createdAt} />],
          [
            'Reason and message',
            ({ reason, body = '' }) => (
              <Expandable summary={reason} value={`${reason}\n\n${body}`} />
            ),
            'wide',
          ],
          [
            'Actions',
            ({ id, cause }) => (
              <>
                {cause !== 'malformed' && cause !== 'missing' && (
                  <ActionButton action="dead-letters.retry" target={{ ...of, id }} />
                )}
                <ActionButton action="dead-letters.delete" target={{ ...of, id }} />
              </>
            ),
            'buttons',
          ],
        ]}
      />
    </Card>
  );
}
