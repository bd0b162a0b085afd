export type {
  Broker,
  BrokerEvents,
  BrokerStats,
  Delivery,
  IncomingMessage,
  OutgoingMessage,
  SubscribeOptions,
  Subscription,
  SubscriptionLimit,
} from './broker.js';
export { BrokerError } from './errors.js';
export * from './postgres/index.js';
