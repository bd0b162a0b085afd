import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { flag, integer, readOptions, text, withDefault } from '../core/options.js';
import { handlersOf } from './adapters.js';
import { LOOPBACK } from './gate.js';
import { type ShownOptions, shownRules } from './options.js';
import { createServe } from './serve.js';

/** What `startConsole` takes. */
export interface StartConsoleOptions extends ShownOptions {
  /** The port on 127.0.0.1. Default: any free one. */
  port?: number | undefined;
  /** Allows no actions. Default: false. */
  readOnly?: boolean | undefined;
  /** The name that is recorded with actions. Default: `'console'`. */
  actor?: string | undefined;
}

/** A console on a server of its own. */
export interface StartedConsole {
  /** Its address, with the token that lets a browser in. Treat it as a password. */
  readonly url: string;
  /** Stops serving. The databases stay open. */
  stop(): Promise<void>;
}

const rules = {
  port: withDefault(integer(0, 65_535), 0),
  readOnly: withDefault(flag, false),
  actor: withDefault(text, 'console'),
  ...shownRules,
};

const digest = (value: string): Buffer => createHash('sha256').update(value).digest();

/** Serves the console on loopback only, to whoever has its random token. */
export async function startConsole(options: StartConsoleOptions): Promise<StartedConsole> {
  const { port, readOnly, actor, ...shown } = readOptions('startConsole', options, rules);
  const { serve, close } = createServe(shown, LOOPBACK);
  const token = randomBytes(24).toString('base64url');
  const expected = digest(`Bearer ${token}`);
  // The page gets the token from the fragment, which no request or log holds, and sends it as a
  // header. A cookie would also go to every other port of this machine.
  const { node } = handlersOf(serve, (request, wantsData) => {
    const given = digest((request as IncomingMessage).headers.authorization ?? '');
    return (!wantsData || timingSafeEqual(given, expected)) && { actor, readOnly };
  });
  const server = createServer(node).listen(port, '127.0.0.1');
  await once(server, 'listening').catch((error: unknown) => {
    close();
    throw error;
  });
  const closed = new Promise((resolve) => server.once('close', resolve));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    async stop() {
      close();
      server.close().closeAllConnections();
      await closed;
    },
  };
}
