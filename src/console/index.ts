export type {
  ConsoleHandlers,
  FastifyReplyLike,
  FastifyRequestLike,
  HonoContextLike,
} from './adapters.js';
export { createConsole, type MountedConsole } from './create-console.js';
export type { ConsoleOptions, ShownOptions, Verdict, Visitor } from './options.js';
export { type StartConsoleOptions, type StartedConsole, startConsole } from './start-console.js';
export type { Watchable } from './watch.js';
