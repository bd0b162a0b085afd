export type { TlsOptions } from '../connection-options.js';
export { rabbitmqBroker } from './broker.js';
export type { RabbitmqBrokerOptions } from './options.js';
