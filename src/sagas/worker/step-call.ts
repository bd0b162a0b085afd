import { createHash } from 'node:crypto';
import type { Call } from '../../core/call.js';
import type { Operation } from '../replay/operation.js';
import type { StepCall } from '../types.js';

const FIT_FOR_A_HEADER = /^[\w.-]{1,64}$/;

/** At most 110 characters of ASCII, which any `Idempotency-Key` header can carry. */
function runKeyOf(nonce: string, step: string): string {
  if (FIT_FOR_A_HEADER.test(step)) return `${nonce}:${step}`;
  return `${nonce}~${createHash('sha256').update(step).digest('base64url')}`;
}

/** The timeout policy's call, with the keys and the count that outlive this process. */
export function createStepCall(call: Call, nonce: string, operation: Operation): StepCall {
  const runKey = runKeyOf(nonce, operation.name);
  return {
    runKey,
    idempotencyKey: operation.undoes ? `${runKey}:undo` : runKey,
    attempt: operation.entry.attempts,
    // A getter, because making a signal costs more than most of a step.
    get signal() {
      return call.signal;
    },
    onAbort: (listener) => call.onAbort(listener),
    remaining: () => call.remaining(),
  };
}
