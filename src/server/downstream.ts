import { TrysailError } from '../core/errors.js';
import { headerOf, statusOf } from '../core/foreign-errors.js';
import { outcomeOf } from '../core/outcome.js';
import { HEADER } from '../wire/headers.js';
import { type Answer, problem } from '../wire/problem.js';
import type { Captured } from './middleware.js';

/** A response that the application has made, before it leaves. */
export interface Draft {
  readonly status: number;
  getHeader(name: string): unknown;
  removeHeader(name: string): void;
}

const BAD_GATEWAY = problem(
  502,
  'DOWNSTREAM_FAILED',
  'A service that this one called did not give it a usable answer. Part of this request may have been carried out.',
);

/** Copies of these would be wrong on our own answer, whatever else was copied with them. */
const ABOUT_THE_CALL = ['retry-after', 'ratelimit', 'ratelimit-policy'];
/** These may well be ours too, and do no harm if they are not. */
const HARMLESS = /^(access-control-|vary$|x-should-retry$)/;

/** Where a response came from, given the error that the handler threw, if it threw one. */
export function originOf(error: unknown): Captured['origin'] {
  if (error === undefined) return 'handler';
  return isDownstream(error) ? 'downstream-error' : 'error';
}

/**
 * Keeps another service's word from passing as ours. "Not run" there says nothing of what the
 * handler did before it made the call, yet error handlers copy an error's status and headers.
 * Strips what was copied, and returns a 502 if the status itself cannot stand.
 */
export function screen(draft: Draft, error: unknown): Answer | undefined {
  const mark = draft.getHeader(HEADER.outcome);
  const marked = mark !== undefined && mark !== 'unknown';
  if (marked) draft.removeHeader(HEADER.outcome);
  if (draft.getHeader(HEADER.replayed) !== undefined) draft.removeHeader(HEADER.replayed);

  const copied = isDownstream(error) && statusOf(error) === draft.status;
  if (copied) {
    const headers = copiedHeaders(draft, error);
    // A refusal that comes without the other service's headers was passed on by choice.
    if (outcomeOf(error) === 'refused' && !headers.includes('date')) return undefined;
    for (const name of headers) draft.removeHeader(name);
    return BAD_GATEWAY;
  }
  if (!marked || (draft.status !== 429 && draft.status !== 409)) return undefined;
  for (const name of ABOUT_THE_CALL) draft.removeHeader(name);
  return BAD_GATEWAY;
}

/** Whether an error reports another service's response: from our client, axios, got, ky or Stripe. */
function isDownstream(error: unknown): boolean {
  if (error === undefined || statusOf(error) === undefined) return false;
  const { response } = error as { response?: { headers?: unknown } };
  // An error made to be answered with, as by http-errors, may have headers but has no `Date`.
  return (
    error instanceof TrysailError ||
    response?.headers !== undefined ||
    headerOf(error, 'date') !== undefined
  );
}

function copiedHeaders(draft: Draft, error: unknown): string[] {
  const theirs = (error as { headers?: Record<string, unknown> }).headers ?? {};
  const same = (name: string): boolean =>
    JSON.stringify(draft.getHeader(name)) === JSON.stringify(theirs[name]);
  return Object.keys(theirs).filter((name) => same(name) && !HARMLESS.test(name));
}
