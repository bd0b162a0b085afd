export type {
  RateLimitControls,
  RateLimitEvents,
  RateLimitKey,
  RateLimitOptions,
  RateLimitStats,
} from './options.js';
export { rateLimit } from './rate-limit.js';
