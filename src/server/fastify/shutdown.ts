import {
  type GracefulShutdown,
  type GracefulShutdownOptions,
  gracefulShutdown as shutDownServer,
  type WebServer,
} from '../shutdown/index.js';
import type { AnyServer } from '../shutdown/traffic.js';
import { symbolOn } from '../symbol-on.js';
import { withApplication } from '../with-application.js';

interface Application {
  readonly server: WebServer;
  close(): PromiseLike<unknown>;
}

/** On a signal: fails readiness, waits, drains, runs the application's `onClose` hooks, and closes the rest. */
export function gracefulShutdown(
  target: Application | WebServer,
  options?: GracefulShutdownOptions,
): GracefulShutdown {
  if (!('server' in Object(target))) return shutDownServer(target as WebServer, options);
  const app = target as Application;
  return shutDownServer(
    app.server,
    withApplication(options, app, () => drainOthers(app).then(() => app.close())),
  );
}

/** On `localhost` Fastify listens at each of its addresses, and shows only the first server. */
export async function drainOthers(app: object): Promise<void> {
  const bindings = symbolOn(app, 'fastify.serverBindings');
  const others = (bindings ? Reflect.get(app, bindings) : []) as AnyServer[];
  await Promise.all(
    others.map(async (server) => {
      const sweep = setInterval(() => server.closeIdleConnections?.(), 100).unref();
      await new Promise((resolve) => server.close(resolve));
      clearInterval(sweep);
    }),
  );
}
