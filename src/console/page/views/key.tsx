import type { VNode } from 'preact';
import { counted } from '../../../admin/wording.js';
import type { GroupName } from '../../../events/operate/types.js';
import type { ResultOf } from '../client.js';
import { nameOf } from '../feeds.js';
import { useRead } from '../live.js';
import { ActionButton } from '../parts/actions.js';
import {
  Badge,
  Block,
  Card,
  Expandable,
  Facts,
  Heading,
  line,
  Trouble,
  When,
} from '../parts/basics.js';
import { linkToGroup } from '../parts/groups.js';
import { PAGE_SIZE, Table } from '../parts/table.js';
import { linkTo } from '../route.js';
import { DeadLetters } from './dead-letters.js';

type Target = GroupName & { key: string };
type Report = ResultOf<'key'>;

const EXPLANATIONS: Record<string, string> = {
  failing:
    'Its next event keeps failing, and no later one may pass it. Mend the cause and retry, or skip the event.',
  gap: 'Its next event has not arrived. Replay it from the producer, or skip it if it is lost for good.',
  conflict:
    'The producer has used a number twice, as after a restore. Accept its new history, or skip those events.',
};

export function KeyView({ target }: { target: Target }): VNode {
  const { data, error } = useRead('key', { ...target, limit: PAGE_SIZE });
  const cause = data && causeOf(data);
  // Tied to the event on show, so that it never lands on a later one.
  const pinned = { ...target, sequence: (data?.sequence ?? 0) + 1 };
  return (
    <>
      <Heading
        title={target.key}
        trail={[
          ['Events', linkTo('events')],
          [nameOf(target), linkToGroup(target)],
        ]}
        badge={data && <Badge word={data.blocked ? 'blocked' : data.state} />}
      >
        {cause === 'failing' && <ActionButton action="events.retry" target={pinned} />}
        {cause === 'gap' && (
          <ActionButton
            action="events.replay"
            target={{ stream: target.stream, key: target.key, fromSequence: pinned.sequence }}
          />
        )}
        {cause === 'conflict' && <ActionButton action="events.accept" target={pinned} />}
        {cause && <ActionButton action="events.skip" target={pinned} />}
      </Heading>
      <Trouble error={error} />
      {data && <Standing report={data} explanation={cause && EXPLANATIONS[cause]} />}
      {!!data?.deadLetters && <DeadLetters of={target} />}
    </>
  );
}

function causeOf({ blocked, state }: Report): string | undefined {
  return (
    blocked?.reason ?? (state === 'retrying' ? 'failing' : state === 'gap' ? state : undefined)
  );
}

function Standing({
  report,
  explanation,
}: {
  report: Report;
  explanation: string | undefined;
}): VNode {
  const { blocked, error, events, parked } = report;
  return (
    <>
      <section class="card padded" aria-label="Standing">
        {explanation && <p>{explanation}</p>}
        {error !== undefined && <Block value={error} tone="bad" />}
        <Facts
          of={{
            'Last handled': report.sequence,
            'Newest known': report.head,
            Attempts: report.attempts || undefined,
            Blocked: blocked && <When time={blocked.since} />,
            'Next try': blocked?.retryAt && <When time={blocked.retryAt} />,
          }}
        />
      </section>
      <Card
        title="Waiting events"
        tools={
          parked > events.length && `The first ${events.length} of ${counted(parked, 'event')}`
        }
      >
        <Table
          rows={events}
          idOf={({ id }) => id}
          empty="Nothing is waiting."
          columns={[
            ['Event', ({ sequence }) => sequence, 'number'],
            [
              'Place',
              ({ sequence }) =>
                sequence === report.sequence + 1 ? (
                  <Badge word={error ? 'failing' : 'next'} />
                ) : (
                  <Badge word="behind" />
                ),
            ],
            ['Type', ({ type }) => line(type)],
            ['Parked', ({ parkedAt }) => <When time={parkedAt} />],
            ['Data', ({ data }) => <Expandable value={data} />, 'wide'],
          ]}
        />
      </Card>
    </>
  );
}
