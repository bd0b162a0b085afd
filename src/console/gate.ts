import { type Rule, rule } from '../core/options.js';
import { type Answer, problem } from '../wire/problem.js';
import { CONSOLE_HEADER } from './protocol.js';

export type Header = (name: string) => string | undefined;

/** The names by which a machine reaches itself. */
export const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

const HOST = /^([a-z0-9._-]+|\[[0-9a-f:.]+\])(:\d{1,5})?$/;

const listRule = rule<string[]>(
  "a list of host names, such as ['ops.example.com']",
  (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((host) => typeof host === 'string' && HOST.test(host.toLowerCase())),
);
export const hostsRule: Rule<string[]> = (value, label) =>
  listRule(value, label).map((host) => host.toLowerCase());

const FOREIGN_HOST = problem(
  403,
  'FOREIGN_HOST',
  "The console is not served under this host name. Add it to the console's hosts.",
);
const CROSS_SITE = problem(403, 'CROSS_SITE', 'The console answers only its own page.');

/** Refuses a request that another site may have made a browser send. `wantsData` is false for the page's own files. */
export function refusalOf(
  header: Header,
  hosts: readonly string[],
  wantsData: boolean,
): Answer | undefined {
  // A name that an attacker points at this address would make their page the console's own origin.
  const host = header('host')?.toLowerCase() ?? '';
  const name = HOST.exec(host)?.[1];
  if (name === undefined || !(hosts.includes(name) || hosts.includes(host))) return FOREIGN_HOST;
  // A link in an alert may open the page, which holds no data and does nothing by itself.
  if (!wantsData) return undefined;
  return header(CONSOLE_HEADER) !== undefined && isSameOrigin(header, host)
    ? undefined
    : CROSS_SITE;
}

// The header above is not enough alone, as the app around the console may allow it through CORS.
function isSameOrigin(header: Header, host: string): boolean {
  const site = header('sec-fetch-site');
  if (site !== undefined) return site === 'same-origin';
  const origin = header('origin');
  return origin === undefined || (URL.canParse(origin) && new URL(origin).host === host);
}
