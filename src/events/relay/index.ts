export { outboxSchema } from '../publish/schema.js';
export {
  type OutboxStatus,
  outboxStatus,
  type ProducerHeadsOptions,
  producerHeads,
  type ReplayOptions,
  type ReplayResult,
  replayEvents,
} from './operator.js';
export { startRelay } from './relay.js';
export type { Relay, RelayEvents, RelayOptions, RelayStats } from './types.js';
