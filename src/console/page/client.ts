import type { ActionReport } from '../../admin/actions/act.js';
import type { Reads } from '../api.js';
import { CONSOLE_HEADER } from '../protocol.js';

/** A value after its trip through JSON. */
export type Sent<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Name in keyof Value]: Sent<Value[Name]> }
    : Value;

export type InputOf<Name extends keyof Reads> = Parameters<Reads[Name]>[0];
export type ResultOf<Name extends keyof Reads> = Sent<Awaited<ReturnType<Reads[Name]>>>;

const TOKEN = 'trysail-token';
const READ_TIMEOUT = 30_000;

/** Moves a token out of the address bar, where it could be seen or shared. Says whether there was one. */
export function takeToken(): boolean {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, '', '#/');
  return true;
}

export function read<Name extends keyof Reads>(
  name: Name,
  input?: InputOf<Name>,
): Promise<ResultOf<Name>> {
  const query = new URLSearchParams({ read: name, with: JSON.stringify(input) ?? '' }).toString();
  return send(
    `?${query}`,
    { signal: AbortSignal.timeout(READ_TIMEOUT) },
    'The console is not answering.',
  );
}

export function act(request: object): Promise<ActionReport> {
  const lost = 'No answer came, so it may have been done. Look in History before trying again.';
  return send('?act', { method: 'POST', body: JSON.stringify(request) }, lost);
}

async function send<Result>(url: string, request: RequestInit, ifLost: string): Promise<Result> {
  const headers = new Headers({ [CONSOLE_HEADER]: '1' });
  if (request.body) headers.set('content-type', 'application/json');
  const token = localStorage.getItem(TOKEN);
  if (token) headers.set('authorization', `Bearer ${token}`);
  const response = await fetch(url, { ...request, headers }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (body === undefined) throw new Error(ifLost);
  if (response?.ok) return body;
  throw new Error(body.detail ?? `The server answered ${response?.status}.`);
}
