import type { Http2Session } from 'node:http2';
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
  const drainOthers = watchOthers(app);
  return shutDownServer(
    app.server,
    withApplication(options, app, () => drainOthers().then(() => app.close())),
  );
}

/**
 * On `localhost` Fastify listens at each of its addresses, and shows only the first server. This
 * returns the function that drains the others.
 */
export function watchOthers(app: object): () => Promise<unknown> {
  const bindings = symbolOn(app, 'fastify.serverBindings');
  const others = (bindings ? Reflect.get(app, bindings) : []) as AnyServer[];
  const sessions = new Set<Http2Session>();
  const watch = (server: AnyServer): AnyServer =>
    server.on('session', (session: Http2Session) =>
      sessions.add(session.once('close', () => sessions.delete(session))),
    );
  others.forEach(watch);
  // No event tells of a server that is bound later.
  Object.defineProperty(others, 'push', {
    configurable: true,
    value: (server: AnyServer) => Array.prototype.push.call(others, watch(server)),
  });

  async function drain(server: AnyServer): Promise<void> {
    const sweep = setInterval(() => {
      server.closeIdleConnections?.();
      for (const session of sessions) session.close();
    }, 100).unref();
    await new Promise((resolve) => server.close(resolve));
    clearInterval(sweep);
  }
  return () => Promise.all(others.map(drain));
}
