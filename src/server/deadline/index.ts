export { deadline } from './deadline.js';
export type {
  DeadlineControls,
  DeadlineEvents,
  DeadlineOptions,
  DeadlineStats,
} from './options.js';
