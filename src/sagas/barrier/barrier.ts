import { type Duration, parseDuration } from '../../core/duration.js';
import { Refusal, UsageError } from '../../core/errors.js';
import { type Json, readJson, writeJson } from '../../core/json.js';
import { callback, optional, readOptions } from '../../core/options.js';
import { joinTransaction, partOf, type TransactionHandle } from '../../database/adapters/join.js';
import { interval } from '../../database/sql.js';
import type { Database, JoinedTransaction } from '../../database/types.js';
import { MAX_JSON_BYTES, nameRule } from '../limits.js';
import { barrierSchema } from './schema.js';

// The update waits for a rival's transaction, and then returns its row, locked. It also keeps a key
// that is still being retried from being pruned.
const ENTER = `
  insert into trysail.barriers (key, state) values ($1::text, 'open')
  on conflict (key) do update set updated_at = now()
  returning state, result
`;

const LEAVE = `
  update trysail.barriers set state = $2::text, result = $3::text, updated_at = now()
  where key = $1::text
`;

const PRUNE = `
  delete from trysail.barriers
  where key = any (array(
    select key from trysail.barriers
    where updated_at < now() - ${interval('$1')}
    limit $2::integer
    for update skip locked
  ))
`;

const MOST_PRUNED_AT_ONCE = 5000;

interface Passage {
  state: 'open' | 'done' | 'undone';
  result: string | null;
}

type Work = (result?: unknown) => unknown;

const keyRules = { run: optional(nameRule), undo: optional(nameRule) };

/**
 * Runs a step's action once in the service that the saga calls. `run` is the step's
 * `call.idempotencyKey`. A duplicate gets the first result. After its undo, it throws a `Refusal`
 * with the code `'STEP_UNDONE'`.
 */
export function barrier<Result>(
  tx: TransactionHandle,
  key: { run: string },
  action: () => Result | PromiseLike<Result>,
): Promise<Json<Result>>;
/**
 * Runs a step's undo once, and only if its action has run. `undo` is the undo's `call.runKey`.
 * `revert` is given the action's result. Resolves to whether `revert` was called.
 */
export function barrier<Result = unknown>(
  tx: TransactionHandle,
  key: { undo: string },
  revert: (result: Result) => unknown,
): Promise<boolean>;
export function barrier(handle: TransactionHandle, key: object, work: Work): Promise<unknown> {
  return partOf(handle, pass(handle, key, work));
}

async function pass(handle: TransactionHandle, key: object, given: Work): Promise<unknown> {
  const tx = joinTransaction(handle, 'barrier');
  const { run, undo } = readOptions('barrier', key, keyRules);
  const work = callback<Work>()(given, 'barrier: the work');
  if ((run === undefined) === (undo === undefined)) {
    throw new UsageError(
      "barrier takes one of { run: key } and { undo: key }, with the step's key.",
    );
  }
  await tx.ensure(barrierSchema);
  // If the caller catches the work's error and commits, neither half the work nor the key may stay.
  await tx.query('savepoint trysail_barrier');
  try {
    const result = await (run ? passAction(tx, run, work) : passUndo(tx, undo as string, work));
    await tx.query('release savepoint trysail_barrier');
    return result;
  } catch (error) {
    // These fail only if the transaction is already lost, which `error` explains better.
    await tx
      .query('rollback to savepoint trysail_barrier')
      .then(() => tx.query('release savepoint trysail_barrier'))
      .catch(() => {});
    throw error;
  }
}

async function enter(tx: JoinedTransaction, key: string): Promise<Passage> {
  return (await tx.query<Passage>(ENTER, [key])).rows[0] as Passage;
}

async function passAction(tx: JoinedTransaction, key: string, action: Work): Promise<unknown> {
  const { state, result } = await enter(tx, key);
  if (state === 'done') return readJson(result);
  if (state === 'undone') {
    throw new Refusal('This step has already been undone, so it was not run.', {
      code: 'STEP_UNDONE',
    });
  }
  const written = writeJson(await action(), "The action's result", MAX_JSON_BYTES);
  await tx.query(LEAVE, [key, 'done', written ?? null]);
  return readJson(written);
}

async function passUndo(tx: JoinedTransaction, key: string, revert: Work): Promise<boolean> {
  const { state, result } = await enter(tx, key);
  if (state === 'undone') return false;
  if (state === 'done') await revert(readJson(result));
  await tx.query(LEAVE, [key, 'undone', null]);
  return state === 'done';
}

/**
 * Deletes barrier keys unused for `olderThan`, and returns how many. Make it longer than any saga
 * lives, time spent stuck included: an undo whose key is gone does nothing.
 */
export async function pruneBarriers(
  db: Database,
  options: { olderThan: Duration },
): Promise<number> {
  const { olderThan } = readOptions('pruneBarriers', options, { olderThan: parseDuration });
  await db.ensure(barrierSchema);
  let pruned = 0;
  for (;;) {
    const { rowCount } = await db.query(PRUNE, [olderThan, MOST_PRUNED_AT_ONCE]);
    pruned += rowCount;
    if (rowCount < MOST_PRUNED_AT_ONCE) return pruned;
  }
}
