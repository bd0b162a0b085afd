export type { WaitOptions } from '../core/caller-signal.js';
export { payload } from '../core/payload.js';
export type { Page, PageOptions } from '../database/paging.js';
export type {
  Broker,
  BrokerEvents,
  BrokerStats,
  Delivery,
  IncomingMessage,
  OutgoingMessage,
  SubscribeOptions,
  Subscription,
} from './brokers/broker.js';
export { BrokerError } from './brokers/errors.js';
export * from './brokers/postgres/index.js';
export { startConsumer } from './consume/consumer.js';
export type { KeyState } from './consume/key-state.js';
export { consumerSchema } from './consume/schema.js';
export { SkipEvent } from './consume/skip-event.js';
export type * from './consume/types.js';
export type { Head } from './envelope/format.js';
export { deleteDeadLetters, listDeadLetters, retryDeadLetters } from './operate/dead-letters.js';
export { listGroups, pauseGroup, resumeGroup } from './operate/groups.js';
export { acceptRestoredProducer, retryKeys, skipEvents } from './operate/key-actions.js';
export { inspectKey, listBlockedKeys } from './operate/keys.js';
export { reconcileGroup } from './operate/reconcile.js';
export type * from './operate/types.js';
export type { PublishingMessage } from './publish/trace-context.js';
export * from './relay/index.js';
export { startReplica } from './replica/replica.js';
export { replicaSchema } from './replica/schema.js';
export type * from './replica/types.js';
export { defineStream, type Stream } from './stream.js';
export type * from './types.js';
