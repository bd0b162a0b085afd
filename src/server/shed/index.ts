export type { ShedControls, ShedEvents, ShedOptions, ShedReason, ShedStats } from './options.js';
export { shed } from './shed.js';
