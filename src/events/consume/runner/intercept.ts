import type { ReceivedEvent } from '../../types.js';
import type { Interceptor } from '../types.js';

/** Runs a handler inside the interceptors, of which the last is outermost. */
export async function intercepted(
  interceptors: readonly Interceptor[],
  event: ReceivedEvent,
  group: string,
  handler: () => unknown,
): Promise<unknown> {
  const intercept = interceptors.at(-1);
  if (!intercept) return handler();
  let running: Promise<unknown> | undefined;
  const run = (): Promise<unknown> => {
    running ??= intercepted(interceptors.slice(0, -1), event, group, handler);
    // The hook may be busy with something else when it fails, which must not end the process.
    running.catch(() => {});
    return running;
  };
  await intercept(event, run, group);
  // A hook that drops the call, or swallows its error, must not make the event pass for handled.
  return run();
}

/**
 * Runs one call for many events, once each event's interceptors have all called `run`. It belongs
 * to no one event, so it runs outside any context that they set up.
 */
export async function interceptedTogether(
  interceptors: readonly Interceptor[],
  events: readonly ReceivedEvent[],
  group: string,
  handler: () => unknown,
): Promise<void> {
  let awaited = events.length;
  let [begin, refuse] = [(): void => {}, (_: unknown): void => {}];
  const running = new Promise<void>((...settlers) => ([begin, refuse] = settlers)).then(handler);
  const join = (): Promise<unknown> => {
    if (--awaited === 0) begin();
    return running;
  };
  const wrapped = events.map((event) => intercepted(interceptors, event, group, join));
  for (const each of wrapped) each.catch(refuse);
  await running;
  await Promise.all(wrapped);
}
