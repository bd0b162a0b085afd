import type { Logger } from './logger.js';

/**
 * Runs a user's synchronous hook. If it throws, the error is logged and the answer is `undefined`,
 * so a faulty hook never hangs a call or leaks a slot.
 */
export function guard<Result>(logger: Logger, hook: string, run: () => Result): Result | undefined {
  const report = (err: unknown): undefined => {
    logger.error({ err, hook }, 'A hook threw, and was ignored.');
  };
  try {
    const result = run();
    if (!(result instanceof Promise)) return result;
    // A promise is truthy, so it must not pass for a predicate's "yes".
    result.catch(report);
    return undefined;
  } catch (error) {
    return report(error);
  }
}

/** Whether a hook has answered with a promise of any make, as an ORM's query is. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
