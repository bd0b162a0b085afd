export type { TlsOptions } from '../connection-options.js';
export { natsBroker } from './broker.js';
export type { NatsBrokerOptions } from './options.js';
