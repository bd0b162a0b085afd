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
import type { NodeRequest } from '../node/exchange.js';
import { problems as problemsCore } from '../problems.js';
import {
  type RateLimitControls,
  type RateLimitOptions,
  rateLimit as rateLimitCore,
} from '../rate-limit/index.js';
import { type ShedControls, type ShedOptions, shed as shedCore } from '../shed/index.js';
import { adapt, type NestMiddleware, type NestRequest } from './adapt.js';

export * from '../public.js';
export type { NestMiddleware, NestRequest } from './adapt.js';
export {
  httpClientToken,
  InjectHttpClient,
  TrysailModule,
  type TrysailModuleAsyncOptions,
  type TrysailModuleOptions,
} from './module.js';
export { gracefulShutdown } from './shutdown.js';

/** Runs a request with an `Idempotency-Key` once, and gives its retries the same response. */
export function idempotency<Request extends NodeRequest = NestRequest>(
  options: IdempotencyOptions<Request>,
): NestMiddleware & IdempotencyControls {
  return adapt(idempotencyCore(options));
}

/** Answers 429 to a caller that is past its limit. */
export function rateLimit<Request extends NodeRequest = NestRequest>(
  options: RateLimitOptions<Request>,
): NestMiddleware & RateLimitControls {
  return adapt(rateLimitCore(options));
}

/** Answers 503, marked as not run, to what the service has no capacity for. */
export function shed<Request extends NodeRequest = NestRequest>(
  options?: ShedOptions<Request>,
): NestMiddleware & ShedControls {
  return adapt(shedCore(options));
}

/** Makes the caller's remaining time the limit for the calls that a handler makes. */
export function deadline(options?: DeadlineOptions): NestMiddleware & DeadlineControls {
  return adapt(deadlineCore(options));
}

/** Answers an escaped `Refusal` with 422, `RejectedError` with 503 and `TimeoutError` with 504, as the others do too. */
export function problems(): NestMiddleware {
  return adapt(problemsCore);
}
