import type { Clock } from '../../core/clock.js';
import type { Outcome } from '../../core/errors.js';
import { retryAfterOf } from '../../core/foreign-errors.js';
import { readJson, writeJson } from '../../core/json.js';
import { outcomeOf } from '../../core/outcome.js';
import { show } from '../../core/show.js';
import { sqlStateOf, transientFailureOf } from '../../database/errors.js';
import type { Transaction } from '../../database/types.js';
import type { Timeout } from '../../policies/timeout/timeout.js';
import { storeError } from '../errors.js';
import { MAX_JSON_BYTES } from '../limits.js';
import { failAttempt, isLocal } from '../replay/attempt-rules.js';
import type { Entry } from '../replay/history.js';
import type { Operation } from '../replay/operation.js';
import type { CheckedStep } from '../step-options.js';
import type { StepCall } from '../types.js';
import type { Journal } from './journal.js';
import { createStepCall } from './step-call.js';

/** What an attempt needs of the saga that it belongs to. */
export interface AttemptSetting {
  nonce: string;
  journal: Journal;
  /** Aborted when this worker lets go of the saga. */
  signal: AbortSignal;
  clock: Clock;
  timeoutOf(duration: number): Timeout;
  /** Calls the user's code. */
  asStep<Result>(code: () => Result): Result;
  /** Runs an attempt inside any hooks. */
  around<Result>(operation: Operation, run: () => Promise<Result>): Promise<Result>;
}

/** How an attempt ended: the change to its entry, and what it threw. */
export interface AttemptEnd {
  change: Partial<Entry>;
  error?: unknown;
}

type Code = (...parts: unknown[]) => unknown;

/** Marks a result that cannot be stored, which no retry can mend. */
class Unstorable extends Error {}

/** Data exceptions and constraint violations: the database's way of saying no. */
const DATABASE_REFUSAL = /^2[23]/;

/** Makes one attempt. It rejects only if nobody can tell whether a transaction committed. */
export async function attempt(operation: Operation, setting: AttemptSetting): Promise<AttemptEnd> {
  const { journal, clock } = setting;
  const { entry, undoes } = operation;
  const { settings } = operation.step as CheckedStep;
  const done = (value: unknown): Partial<Entry> => ({
    state: 'done',
    result: undoes ? undefined : writeResult(value, operation),
    outcome: undefined,
    endedAt: clock.wallTime(),
  });
  try {
    if (!isLocal(operation)) return { change: done(await perform(operation, setting)) };
    const change = await journal.transact(settings.timeout, async (tx) => ({
      ...entry,
      ...done(await perform(operation, setting, tx)),
    }));
    return { change };
  } catch (error) {
    if (isLocal(operation) && transientFailureOf(error) === 'commit-unknown') throw error;
    return { error, change: afterFailure(operation, error, setting) };
  }
}

function perform(
  operation: Operation,
  setting: AttemptSetting,
  tx?: Transaction,
): Promise<unknown> {
  const { nonce, signal } = setting;
  const { settings } = operation.step as CheckedStep;
  const limit = setting.timeoutOf(settings.timeout);
  return setting.around(operation, () =>
    limit.run(
      (call) => {
        const stepCall = createStepCall(call, nonce, operation);
        if (!tx) return setting.asStep(() => invoke(operation, stepCall));
        call.onAbort((reason) => tx.abort(reason));
        return tx.lend((view) => setting.asStep(() => invoke(operation, stepCall, view)));
      },
      { signal, classify: settings.classify },
    ),
  );
}

function invoke({ step, undoes }: Operation, call: StepCall, tx?: Transaction): unknown {
  const { run, undo } = step as unknown as { run: Code; undo: Code };
  if (!undoes) return tx ? run(tx, call) : run(call);
  const undone =
    undoes.state === 'done'
      ? { outcome: 'done', result: readJson(undoes.result) }
      : { outcome: 'unknown' };
  return tx ? undo(tx, undone, call) : undo(call, undone);
}

function writeResult(value: unknown, { name }: Operation): string | undefined {
  try {
    return writeJson(value, `The result of step ${show(name)}`, MAX_JSON_BYTES);
  } catch (cause) {
    throw new Unstorable((cause as Error).message, { cause });
  }
}

function afterFailure(
  operation: Operation,
  error: unknown,
  setting: AttemptSetting,
): Partial<Entry> {
  const now = setting.clock.wallTime();
  if (error instanceof Unstorable) {
    // Remote work has happened, so it stays in doubt: a retry asks again, and a cancel undoes it.
    const outcome = isLocal(operation) ? 'not-run' : 'unknown';
    return {
      state: 'stuck',
      outcome,
      error: storeError(error.cause, operation.name),
      endedAt: now,
    };
  }
  const failure = {
    outcome: outcomeOfAttempt(operation, error),
    error: storeError(error, operation.name),
    retryAfter: retryAfterOf(error, now),
  };
  return failAttempt(operation, failure, now);
}

function outcomeOfAttempt(operation: Operation, error: unknown): Outcome {
  const outcome = outcomeOf(error);
  if (!isLocal(operation)) return outcome;
  const state = sqlStateOf(error) ?? sqlStateOf((error as Error | undefined)?.cause) ?? '';
  const isRefused = outcome === 'refused' || DATABASE_REFUSAL.test(state);
  return isRefused && !transientFailureOf(error) ? 'refused' : 'not-run';
}
