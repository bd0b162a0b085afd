import type { Timer } from '../../../core/clock.js';
import { setExpiry } from '../../../core/expiry.js';
import type { ReceivedEvent } from '../../types.js';
import type { Context } from '../context.js';
import type { Interceptor } from '../types.js';

const JOIN_TIMEOUT = 100;
const HELD_BACK = "Some events' interceptors have not called run, so the list is split.";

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
  { interceptors, group, timers }: Context,
  events: readonly ReceivedEvent[],
  handler: () => unknown,
): Promise<void> {
  const { all } = interceptors;
  let begin: () => void;
  let refuse: (error: unknown) => void;
  const joining = new Promise<void>((...settlers) => ([begin, refuse] = settlers));
  const running = joining.then(handler);
  let awaited = events.length;
  let timer: Timer | undefined;
  const join = (): Promise<unknown> => {
    if (--awaited === 0) begin();
    // An interceptor that limits concurrency holds the rest back until these return. A shorter list will pass.
    else timer ??= setExpiry(timers, () => refuse(new Error(HELD_BACK)), JOIN_TIMEOUT);
    return running;
  };
  const wrapped = events.map((event) => intercepted(all, event, group, join));
  for (const each of wrapped) each.catch((error) => refuse(error));
  try {
    await running;
  } finally {
    timer?.cancel();
  }
  await Promise.all(wrapped);
}
