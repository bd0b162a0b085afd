import type { VNode } from 'preact';
import { counted, roughly } from '../../../admin/wording.js';
import type { ResultOf } from '../client.js';
import { Badge, Expandable, line, toneOf, When } from './basics.js';

type Saga = ResultOf<'saga'>;
type Step = Saga['steps'][number];

const MOST_ROWS = 1000;

/** A saga that maps over a list can have more steps than a page can draw. */
function stepsToShow(steps: readonly Step[]): Step[] {
  const notDone = steps.filter(({ status }) => status !== 'done');
  const kept = new Set([...notDone.slice(-MOST_ROWS), ...steps.slice(-MOST_ROWS)]);
  return steps.filter((step) => kept.has(step));
}

/** A saga's steps and undos as bars on one time axis. */
export function Timeline({ saga }: { saga: Saga }): VNode {
  if (saga.steps.length === 0) return <p class="empty">No step has begun.</p>;
  const start = saga.steps.reduce(
    (first, { startedAt }) => Math.min(first, Date.parse(startedAt)),
    Date.parse(saga.createdAt),
  );
  // A stuck saga's clock stops, or a night's wait would squeeze every bar to nothing.
  const isAtRest = saga.status === 'stuck' || saga.finishedAt !== undefined;
  const now = isAtRest ? Date.parse(saga.updatedAt) : Date.now();
  const endOf = ({ endedAt, startedAt }: Step): number =>
    endedAt ? Date.parse(endedAt) : Math.max(now, Date.parse(startedAt));
  const length = saga.steps.reduce((most, step) => Math.max(most, endOf(step) - start), 1);
  const shown = stepsToShow(saga.steps);
  const share = (milliseconds: number): string => `${(milliseconds / length) * 100}%`;

  return (
    <ol class="timeline">
      <li class="axis" aria-hidden="true">
        <div class="track">
          {[0, 0.25, 0.5, 0.75, 1].map((part) => (
            <span key={part}>{roughly(length * part)}</span>
          ))}
        </div>
      </li>
      {shown.length < saga.steps.length && (
        <li>
          Showing {shown.length} of {saga.steps.length}: those that are not done, and the latest.
        </li>
      )}
      {shown.map((step, index) => {
        const { name, kind, status, attempts } = step;
        const [from, to] = [Date.parse(step.startedAt), endOf(step)];
        const tone = kind === 'undo' && status === 'done' ? 'undo' : toneOf(status);
        return (
          <li key={index}>
            <span class="name">
              {kind !== 'step' && <span class={`kind ${kind}`}>{kind} </span>}
              {line(name)}
            </span>
            <Badge word={status} />
            <div class="track">
              <i
                class={`${tone} ${step.endedAt ? '' : 'unended'}`}
                style={{ left: share(from - start), width: share(to - from) }}
              />
            </div>
            <span class="took">
              {roughly(to - from)}
              {attempts > 1 && `, ${counted(attempts, 'attempt')}`}
            </span>
            <Detail step={step} />
          </li>
        );
      })}
    </ol>
  );
}

function Detail({ step: { error, outcome, note, result, wakeAt, status } }: { step: Step }): VNode {
  return (
    <div class="detail">
      {error && (
        <div class={status === 'done' ? '' : 'loud bad'}>
          <Expandable
            summary={`${outcome ? `${outcome}: ` : 'earlier: '}${error.message}`}
            value={error}
          />
        </div>
      )}
      {note && <p>Settled by an operator: {line(note)}</p>}
      {wakeAt && status === 'waiting' && (
        <p>
          Due <When time={wakeAt} />
        </p>
      )}
      {result !== undefined && <Expandable value={result} />}
    </div>
  );
}
