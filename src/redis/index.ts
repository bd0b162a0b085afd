export type { RedisClient } from './script.js';
export { type RedisStore, type RedisStoreOptions, redisStore } from './store.js';
