import { outcomeOf } from 'trysail';
import { HttpError } from 'trysail/http';
import type { Call, Stall } from '../checker/history.js';

/** The time that each call is allowed, in milliseconds. */
export const CALL_LIMIT = 2000;

const TICK = 10;

export function newCall(): Call {
  return { started: performance.now(), limit: CALL_LIMIT };
}

/** Fills in how a call ended. The call is in the history already, in case it never does. */
export async function record(call: Call, send: () => Promise<{ data: unknown }>): Promise<void> {
  const sending = send();
  // Its time counts from when the client has it, and this process may have stalled since `started`.
  call.limit += performance.now() - call.started;
  try {
    call.receipt = ((await sending).data as { receipt?: number }).receipt;
    call.outcome = 'done';
  } catch (error) {
    call.outcome = outcomeOf(error);
    if (error instanceof HttpError) call.code = (error.data as { code?: string } | undefined)?.code;
  }
  call.ended = performance.now();
}

/** Notes each time that a timer here fires late. Returns what stops it. */
export function watchStalls(stalls: Stall[]): () => void {
  let due = performance.now() + TICK;
  const tick = (): void => {
    const now = performance.now();
    if (now - due > TICK) stalls.push({ from: due, to: now });
    due = now + TICK;
  };
  const timer = setInterval(tick, TICK);
  return () => {
    tick();
    clearInterval(timer);
  };
}
