import type { VNode } from 'preact';
import type { ResultOf } from '../client.js';
import { useRead } from '../live.js';
import type { Field } from '../parts/action-dialog.js';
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
import { Table } from '../parts/table.js';
import { Timeline } from '../parts/timeline.js';
import { linkTo } from '../route.js';

type Saga = ResultOf<'saga'>;

const RESULT_FIELD: Field = {
  name: 'result',
  label: "The step's result, as JSON (optional)",
  type: 'text',
  parse: (text) => JSON.parse(text),
};

export function SagaView({ id }: { id: string }): VNode {
  const { data: saga, error } = useRead('saga', id);
  return (
    <>
      <Heading
        title={id}
        trail={[['Sagas', linkTo('sagas')]]}
        badge={saga && <Badge word={saga.status} />}
      >
        {saga && <Remedies saga={saga} />}
      </Heading>
      <Trouble error={error} />
      {saga && <Details saga={saga} />}
    </>
  );
}

function Remedies({ saga }: { saga: Saga }): VNode {
  const { id, status } = saga;
  const isStuck = status === 'stuck';
  const canTurnBack = !saga.finishedAt && !saga.committed && !saga.cancelled && !saga.cause;
  return (
    <>
      {isStuck && <ActionButton action="sagas.retry" target={{ id }} />}
      {saga.steps
        .filter((step) => isStuck && step.status === 'stuck')
        .map(({ name, kind }) => (
          <ActionButton
            key={name}
            action="sagas.settle"
            target={{ id, step: name }}
            label={`Settle ${line(name)}`}
            fields={kind === 'undo' ? [] : [RESULT_FIELD]}
          />
        ))}
      {canTurnBack && <ActionButton action="sagas.cancel" target={{ id }} />}
      {isStuck &&
        (['completed', 'compensated'] as const).map((ending) => (
          <ActionButton
            key={ending}
            action="sagas.close"
            target={{ id, status: ending }}
            label={`Close as ${ending}`}
          />
        ))}
    </>
  );
}

function Details({ saga }: { saga: Saga }): VNode {
  const { problem, cause, signals } = saga;
  return (
    <>
      <section class="card padded" aria-label="Standing">
        {problem && <Block value={problem.message} tone={saga.status === 'stuck' ? 'bad' : ''} />}
        {cause && <p>It turned back: {line(cause.message)}</p>}
        <Facts
          of={{
            Saga: `${line(saga.name)} v${saga.version}`,
            Started: <When time={saga.createdAt} />,
            Updated: <When time={saga.updatedAt} />,
            Wakes: saga.wakeAt && <When time={saga.wakeAt} />,
            Committed: saga.committed ? 'yes' : undefined,
            Cancelled: saga.cancelled ? 'yes' : undefined,
            Worker: saga.owner && line(saga.owner),
            Trace: saga.traceparent && line(saga.traceparent.split('-')[1]),
          }}
        />
      </section>
      <Card title="Steps and undos">
        <Timeline saga={saga} />
      </Card>
      <div class="pair even">
        <Card title="Input">
          <Block value={saga.input} />
        </Card>
        {saga.result !== undefined && (
          <Card title="Result">
            <Block value={saga.result} />
          </Card>
        )}
      </div>
      {signals.length > 0 && (
        <Card title="Signals">
          <Table
            rows={signals.map((signal, index) => ({ ...signal, index }))}
            idOf={({ index }) => String(index)}
            empty=""
            columns={[
              ['Signal', ({ name }) => line(name)],
              ['Taken', ({ taken }) => (taken ? 'yes' : 'not yet')],
              ['Data', ({ data }) => <Expandable value={data} />, 'wide'],
            ]}
          />
        </Card>
      )}
    </>
  );
}
