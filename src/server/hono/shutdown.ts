import type { Server } from 'node:http';
import type { Server as NetServer } from 'node:net';
import {
  type GracefulShutdown,
  type GracefulShutdownOptions,
  gracefulShutdown as shutDownServer,
} from '../shutdown/index.js';

/** On a signal: fails readiness, waits, drains the server that `serve` returned, and closes what it used. */
export function gracefulShutdown(
  server: NetServer,
  options?: GracefulShutdownOptions,
): GracefulShutdown {
  // The type that `serve` returns includes HTTP/2 servers, which are refused at run time.
  return shutDownServer(server as Server, options);
}
