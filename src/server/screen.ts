import { Refusal } from '../core/errors.js';
import { headerOf, isFromClient, statusOf } from '../core/foreign-errors.js';
import { outcomeOf, outcomeOfStatus } from '../core/outcome.js';
import { fieldOf, isInstance } from '../core/thrown.js';
import { showsDoubtfulWrite } from '../core/writes.js';
import { HEADER } from '../wire/headers.js';
import { type Answer, problem } from '../wire/problem.js';
import { defaultAnswer, isRefusalInDoubt } from './default-answers.js';
import { type Failure, originOf } from './failure.js';

/** A response that the application has made, before it leaves. */
export interface Draft {
  readonly status: number;
  getHeader(name: string): unknown;
  setHeader(name: string, value: string): void;
  removeHeader(name: string): void;
}

const BAD_GATEWAY = problem(
  502,
  'DOWNSTREAM_FAILED',
  'A service that this one called did not give it a usable answer. Part of this request may have been carried out.',
);

const FAILED = problem(500, 'FAILED', 'This request failed. Part of it may have been carried out.');

/** Copies of these would be wrong on our own answer, whatever else was copied with them. */
const ABOUT_THE_CALL = ['retry-after', 'ratelimit', 'ratelimit-policy'];
/** These may well be ours too, and do no harm if they are not. */
const HARMLESS = /^(access-control-|vary$|x-should-retry$)/;

/**
 * Keeps a response from claiming more than is known. Another service's "not run" says nothing of what
 * the handler did before it made the call, yet error handlers copy an error's status and headers.
 * Strips what was copied, and returns another answer if the status itself cannot stand.
 */
export function screen(draft: Draft, failure: Failure | undefined): Answer | undefined {
  const mark = draft.getHeader(HEADER.outcome);
  const marked = mark !== undefined && mark !== 'unknown';
  if (marked) draft.removeHeader(HEADER.outcome);
  if (draft.getHeader(HEADER.replayed) !== undefined) draft.removeHeader(HEADER.replayed);

  const answer = failure && screenFailure(draft, failure);
  if (answer) return answer;
  if (marked && (draft.status === 429 || draft.status === 409)) {
    for (const name of ABOUT_THE_CALL) draft.removeHeader(name);
    return BAD_GATEWAY;
  }
  // Our own answers get their Date as they leave, so this one is another service's, passed on whole.
  if (draft.status === 429 && draft.getHeader('date') !== undefined)
    draft.setHeader(HEADER.outcome, 'unknown');
  return undefined;
}

function screenFailure(draft: Draft, failure: Failure): Answer | undefined {
  const { error, unhandled } = failure;
  const { status } = draft;
  if (isDownstream(error) && statusOf(error) === status) {
    const headers = copiedHeaders(draft, error);
    // An error handler that sends a refusal on, without the other service's headers, has chosen to.
    const chosen = unhandled !== error && !headers.includes('date');
    if (chosen && outcomeOf(error) === 'refused') return undefined;
    for (const name of headers) draft.removeHeader(name);
    return BAD_GATEWAY;
  }
  if (status === 500) return defaultAnswer(unhandled);
  // Fastify answers 200 when its own error handler trips over what was thrown.
  if (status < 400 && unhandled !== undefined) return FAILED;

  const claimed = outcomeOfStatus(status);
  const unproven = claimed === 'not-run' && originOf(failure) === 'error';
  if (unproven || (claimed !== 'unknown' && (isRefusalInDoubt(error) || showsDoubtfulWrite(error))))
    draft.setHeader(HEADER.outcome, 'unknown');
  return undefined;
}

/** Whether an error reports another service's response, through a known client or any that keeps its headers. */
function isDownstream(error: unknown): boolean {
  if (isInstance(error, Refusal)) return false;
  // An error made to be answered with, as by http-errors, may have headers but has no `Date`.
  return (
    isFromClient(error) ||
    fieldOf(error, 'response', 'headers') !== undefined ||
    headerOf(error, 'date') !== undefined
  );
}

function copiedHeaders(draft: Draft, error: unknown): string[] {
  const theirs = (fieldOf(error, 'headers') ?? {}) as Record<string, unknown>;
  const same = (name: string): boolean =>
    JSON.stringify(draft.getHeader(name)) === JSON.stringify(theirs[name]);
  return Object.keys(theirs).filter((name) => same(name) && !HARMLESS.test(name));
}
