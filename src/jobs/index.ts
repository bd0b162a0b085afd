export type { WaitOptions } from '../core/caller-signal.js';
export type { Json } from '../core/json.js';
export { payload } from '../core/payload.js';
export type { StoredError } from '../core/stored-error.js';
export { jobsSchema } from './store/schema.js';
export * from './types.js';
export type * from './worker/types.js';
