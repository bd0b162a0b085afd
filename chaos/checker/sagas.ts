import { groupBy, type History, type SagaStart, type Violation, wasDenied } from './history.js';

const ENDINGS = ['completed', 'compensated'];

export function* checkSagas({ sagas, final }: History): Generator<Violation> {
  const effects = groupBy(final.sagaEffects, ({ id }) => id);
  for (const saga of sagas) {
    const left = effects.get(saga.id)?.map(({ effect }) => effect) ?? [];
    effects.delete(saga.id);
    yield* checkSaga(saga, final.sagaStatuses[saga.id], left);
  }
  for (const id of effects.keys()) {
    yield { rule: 'saga-unasked', detail: `Nobody started saga ${id}.` };
  }
}

function* checkSaga(
  { id, expected, call }: SagaStart,
  status: string | undefined,
  effects: string[],
): Generator<Violation> {
  if (status === undefined) {
    if (call.outcome === 'done' || effects.length > 0) {
      yield { rule: 'saga-lost', detail: `Saga ${id} was started, and there is no record of it.` };
    }
    return;
  }
  if (wasDenied(call)) {
    yield {
      rule: 'wrong-outcome',
      detail: `Saga ${id} exists, but its start was ${call.outcome}.`,
    };
  }
  const [left, due] = [effects, expected.effects].map((list) => [...list].sort().join(', '));
  if (!ENDINGS.includes(status)) {
    yield { rule: 'saga-unfinished', detail: `Saga ${id} is ${status}.` };
  } else if (status !== expected.status) {
    yield { rule: 'saga-wrong-ending', detail: `Saga ${id} ${status}, against its plan.` };
  } else if (left !== due) {
    yield { rule: 'saga-wrong-effects', detail: `Saga ${id} left [${left}], not [${due}].` };
  }
}
