// What every adapter exports beside its own functions.
export type { Problem } from '../wire/problem.js';
export type * from './deadline/index.js';
export type * from './idempotency/index.js';
export {
  idempotencyKeyOf,
  idempotencySchema,
  pruneIdempotencyKeys,
  transactionOf,
  unknownIdempotencyKeys,
} from './idempotency/index.js';
export type * from './rate-limit/index.js';
export type * from './shed/index.js';
export type * from './shutdown/index.js';
