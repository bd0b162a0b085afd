import type { Context, MiddlewareHandler } from 'hono';
import {
  type DeadlineControls,
  type DeadlineOptions,
  deadline as deadlineCore,
} from '../deadline/index.js';
import {
  type IdempotencyControls,
  type IdempotencyOptions,
  idempotency as idempotencyCore,
} from '../idempotency/index.js';
import { problems as problemsCore } from '../problems.js';
import {
  type RateLimitControls,
  type RateLimitOptions,
  rateLimit as rateLimitCore,
} from '../rate-limit/index.js';
import { type ShedControls, type ShedOptions, shed as shedCore } from '../shed/index.js';
import { adapt } from './adapt.js';

export * from '../public.js';
export { gracefulShutdown } from '../shutdown/index.js';

/** Runs a request with an `Idempotency-Key` once, and gives its retries the same response. */
export function idempotency<Given extends Context = Context>(
  options: IdempotencyOptions<Given>,
): MiddlewareHandler & IdempotencyControls {
  return adapt(idempotencyCore(options));
}

/** Answers 429 to a caller that is past its limit. */
export function rateLimit<Given extends Context = Context>(
  options: RateLimitOptions<Given>,
): MiddlewareHandler & RateLimitControls {
  return adapt(rateLimitCore(options));
}

/** Answers 503, marked as not run, to what the service has no capacity for. */
export function shed<Given extends Context = Context>(
  options?: ShedOptions<Given>,
): MiddlewareHandler & ShedControls {
  return adapt(shedCore(options));
}

/** Makes the caller's remaining time the limit for the calls that a handler makes. */
export function deadline(options?: DeadlineOptions): MiddlewareHandler & DeadlineControls {
  return adapt(deadlineCore(options));
}

/** Answers an escaped `Refusal` with 422, `RejectedError` with 503 and `TimeoutError` with 504, as the others do too. */
export function problems(): MiddlewareHandler {
  return adapt(problemsCore);
}
