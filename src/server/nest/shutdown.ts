import type { Server } from 'node:http';
import type { INestApplication } from '@nestjs/common';
import { drainOthers } from '../fastify/shutdown.js';
import {
  type GracefulShutdown,
  type GracefulShutdownOptions,
  gracefulShutdown as shutDownServer,
} from '../shutdown/index.js';
import { withApplication } from '../with-application.js';

/**
 * On a signal: fails readiness, waits, drains, runs the application's lifecycle hooks, and closes the
 * rest. Use it in place of `enableShutdownHooks`, which destroys modules while requests still need them.
 */
export function gracefulShutdown(
  target: INestApplication | Server,
  options?: GracefulShutdownOptions,
): GracefulShutdown {
  if (!('getHttpServer' in Object(target))) return shutDownServer(target as Server, options);
  const app = target as INestApplication<Server>;
  const close = (): Promise<void> =>
    drainOthers(app.getHttpAdapter().getInstance()).then(() => app.close());
  return shutDownServer(app.getHttpServer(), withApplication(options, app, close));
}
