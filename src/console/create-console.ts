import type { IncomingMessage } from 'node:http';
import { callback, readOptions, withDefault } from '../core/options.js';
import { type ConsoleHandlers, handlersOf } from './adapters.js';
import { hostsRule, LOOPBACK } from './gate.js';
import { type ConsoleOptions, shownRules } from './options.js';
import { createServe } from './serve.js';

/** A console to mount in an app. */
export interface MountedConsole extends ConsoleHandlers {
  /** Stops watching the policies. The databases stay open. */
  close(): void;
}

const rules = {
  authorize: callback<ConsoleOptions<unknown>['authorize']>(),
  hosts: withDefault(hostsRule, LOOPBACK),
  ...shownRules,
};

/** Makes a console for your own app to serve: `app.all('/ops', createConsole({ ... }).node)`. */
export function createConsole<Request = IncomingMessage>(
  options: ConsoleOptions<Request>,
): MountedConsole {
  const { authorize, hosts, ...shown } = readOptions('createConsole', options, rules);
  const { serve, close } = createServe(shown, hosts);
  return { ...handlersOf(serve, (request) => authorize(request)), close };
}
