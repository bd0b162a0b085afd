export type {
  Closable,
  GracefulShutdown,
  GracefulShutdownOptions,
  ShutdownEvents,
  ShutdownReport,
  ShutdownState,
  ShutdownStats,
} from './options.js';
export { gracefulShutdown } from './shutdown.js';
export type { WebServer } from './traffic.js';
