export {
  pruneIdempotencyKeys,
  type UnknownKey,
  unknownIdempotencyKeys,
} from '../../idempotency/database/operator.js';
export { idempotencySchema } from '../../idempotency/database/schema.js';
export type { CallerScope } from '../../idempotency/identity.js';
export type { RejectionReason } from './answers.js';
export { idempotencyKeyOf, transactionOf } from './handler-state.js';
export { type IdempotencyControls, idempotency } from './middleware.js';
export type { Doubt, IdempotencyOptions, RecoveredResponse } from './options.js';
export type { IdempotencyEvents, IdempotencyStats, KeyEvent } from './reporter.js';
