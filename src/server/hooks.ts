import { isThenable } from '../core/guard.js';
import type { Logger } from '../core/logger.js';
import { flag, type Rule } from '../core/options.js';

/** What a user's hook may answer with: a value, or a promise of any make. */
export type Awaitable<Value> = Value | PromiseLike<Value>;

/** Goes on with a hook's answer, at once unless it is a promise: most are not, and a wait costs each request. */
export function whenAnswered<Value>(
  answer: Awaitable<Value>,
  proceed: (value: Value) => void | Promise<void>,
): void | Promise<void> {
  return isThenable(answer) ? Promise.resolve(answer).then(proceed) : proceed(answer);
}

/** Checks what `skip` answers. Nothing, as from `user?.isAdmin`, means no. */
export const skipRule: Rule<boolean> = (answer, label) => flag(answer ?? false, label);

/** Wraps a hook that a request can do without. If it fails, that is logged and the answer is `undefined`. */
export function forgiving<Answer>(
  logger: Logger,
  name: string,
  hook: (request: unknown) => unknown,
  check: Rule<Answer>,
): (request: unknown) => Awaitable<Answer | undefined> {
  const label = `The answer of ${name}`;
  const read = (answer: unknown): Answer => check(answer, label);
  const report = (err: unknown): undefined => {
    logger.error({ err, hook: name }, 'A hook failed, so its default was used.');
  };
  return (request) => {
    try {
      const answer = hook(request);
      return isThenable(answer) ? Promise.resolve(answer).then(read).catch(report) : read(answer);
    } catch (error) {
      return report(error);
    }
  };
}
