import type { INestApplication } from '@nestjs/common';
import { watchOthers } from '../fastify/shutdown.js';
import {
  type GracefulShutdown,
  type GracefulShutdownOptions,
  gracefulShutdown as shutDownServer,
  type WebServer,
} from '../shutdown/index.js';
import { withApplication } from '../with-application.js';

/**
 * On a signal: fails readiness, waits, drains, runs the application's lifecycle hooks, and closes the
 * rest. Use it in place of `enableShutdownHooks`, which destroys modules while requests still need them.
 */
export function gracefulShutdown(
  target: INestApplication | WebServer,
  options?: GracefulShutdownOptions,
): GracefulShutdown {
  if (!('getHttpServer' in Object(target))) return shutDownServer(target as WebServer, options);
  const app = target as INestApplication<WebServer>;
  const drainOthers = watchOthers(app.getHttpAdapter().getInstance());
  const close = (): Promise<void> => drainOthers().then(() => app.close());
  return shutDownServer(app.getHttpServer(), withApplication(options, app, close));
}
