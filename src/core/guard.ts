import { UsageError } from './errors.js';
import type { Logger } from './logger.js';
import type { Rule } from './options.js';
import { fieldOf } from './thrown.js';

/**
 * Calls a user's listener, whose answer nobody reads. It may be async. What it throws or rejects with
 * is logged, so a faulty one never hangs a call or leaks a slot.
 */
export function notify(logger: Logger, hook: string, run: () => unknown): void {
  const report = (err: unknown): void => logger.error({ err, hook }, 'A listener threw.');
  try {
    const result = run();
    if (isThenable(result)) Promise.resolve(result).catch(report);
  } catch (error) {
    report(error);
  }
}

/**
 * Asks a user's hook for an answer that cannot be waited for. A promise, or an answer that fails
 * `check`, throws a `UsageError`: a promise is truthy, and must not pass for a predicate's "yes".
 */
export function ask<Answer>(hook: string, run: () => unknown, check: Rule<Answer>): Answer {
  const answer = run();
  if (!isThenable(answer)) return check(answer, `The answer of ${hook}`);
  // The error below reports the fault, so a rejection must not end the process as well.
  if (answer instanceof Promise) answer.catch(() => {});
  throw new UsageError(`${hook} answered with a promise. It must answer at once, without await.`);
}

/** `ask`, where there is no caller to throw to: a fault is logged, and the answer is `undefined`. */
export function guard<Answer>(
  logger: Logger,
  hook: string,
  run: () => Answer,
  check: Rule<Answer> = (answer) => answer as Answer,
): Answer | undefined {
  try {
    return ask(hook, run, check);
  } catch (err) {
    logger.error({ err, hook }, 'A hook failed, so its default was used.');
    return undefined;
  }
}

/** Whether a hook has answered with a promise of any make, as an ORM's query is. */
export function isThenable<Value>(value: Value | PromiseLike<Value>): value is PromiseLike<Value> {
  return typeof fieldOf(value, 'then') === 'function';
}
