export { type PostgresBrokerOptions, postgresBroker } from './broker.js';
export { postgresBrokerSchema } from './schema.js';
