import { UsageError } from '../core/errors.js';
import { optional, type Rule, readOptions, rule, withDefault } from '../core/options.js';
import { show } from '../core/show.js';
import { writePayload } from '../core/write-payload.js';
import { joinTransaction, type TransactionHandle } from '../database/adapters/join.js';
import type { Database, JoinedTransaction } from '../database/types.js';
import type { CancelOptions, SignalOptions } from './api.js';
import { type SagaDefinition, signalType } from './definition.js';
import { notFoundError } from './errors.js';
import { nameRule } from './limits.js';
import { SIGNAL_CHANNEL, sagasSchema } from './store/schema.js';
import { insertSignal, markCancelled, readIdentity } from './store/signals.js';

const LONGEST_REASON = 1000;

/** The rule for a `tx` option. */
export const transactionRule: Rule<JoinedTransaction | undefined> = optional((value, label) =>
  joinTransaction(value as TransactionHandle, label),
);

/** The rule for an operator's or caller's own words. */
export const remarkRule: Rule<string> = rule(
  `text of up to ${LONGEST_REASON} characters`,
  (value) => typeof value === 'string' && value.length <= LONGEST_REASON,
);

const signalRules = { key: optional(nameRule), tx: transactionRule };
const cancelRules = { reason: withDefault(remarkRule, 'It was cancelled.'), tx: transactionRule };

/** Checks a signal against the definition that its saga runs, and sends it. */
export async function sendSignal(
  db: Database,
  definitions: readonly SagaDefinition[],
  signal: { id: string; name: string; data: unknown },
  options: SignalOptions | undefined,
): Promise<boolean> {
  const { key, tx } = readOptions('signal', options, signalRules);
  const id = nameRule(signal.id, 'signal: the id');
  const on = tx ?? db;
  const saga = await readIdentity(on, id);
  if (!saga) throw notFoundError(id);
  // In a rolling deploy this instance may lack the saga's version, and still be the one that is asked.
  const distance = ({ version }: SagaDefinition): number => Math.abs(version - saga.version);
  const [nearest] = definitions
    .filter(({ name }) => name === saga.name)
    .sort((a, b) => distance(a) - distance(b));
  if (!nearest) throw unknownSagaError(show(saga.name));
  const { name } = signal;
  const data = await writePayload(signalType(nearest, name), signal.data, `Signal ${show(name)}`);
  const isSent = await insertSignal(on, id, { name, key, data });
  if (isSent) on.notify(SIGNAL_CHANNEL);
  return isSent;
}

/**
 * Turns a saga back: its running steps end, and then all are undone. Returns false if it is too
 * late, because it has completed or committed.
 */
export async function cancelSaga(
  db: Database,
  id: string,
  options?: CancelOptions,
): Promise<boolean> {
  const { reason, tx } = readOptions('cancel', options, cancelRules);
  const on = tx ?? db;
  await on.ensure(sagasSchema);
  const isCancelled = await markCancelled(on, nameRule(id, 'cancel: the id'), reason);
  if (isCancelled) on.notify(SIGNAL_CHANNEL);
  return isCancelled;
}

export function unknownSagaError(which: string): UsageError {
  return new UsageError(`This instance does not have ${which}. Add it to startSagas's sagas.`, {
    code: 'UNKNOWN_SAGA',
  });
}
