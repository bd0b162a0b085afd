import { outcomeOfStatus } from '../../core/outcome.js';
import type { Effects } from '../../idempotency/database/transaction.js';
import type { Ending } from '../../idempotency/runs.js';
import type { StoredResponse } from '../../idempotency/store.js';
import { HEADER } from '../../wire/headers.js';
import type { Captured } from '../middleware.js';
import { toKeep } from './answers.js';

/** A request with no key is never replayed, so only the fact of its answer is kept. */
const SEEN: StoredResponse = { status: 204, headers: {}, body: '' };

/** What a response means for its key. Freeing one lets the work run again, so that takes evidence. */
export function endingOf(captured: Captured, keyed: boolean, notRunStatuses: number[]): Ending {
  const { status, origin } = captured;
  const mark = captured.headers[HEADER.outcome];
  // Only a middleware's own answer still has this mark.
  if (mark === 'not-run') return mark;
  if (status >= 400) {
    if (mark === 'unknown') return mark;
    if (origin !== 'error' && notRunStatuses.includes(status)) return 'not-run';
    if (outcomeOfStatus(status) === 'unknown') return 'unknown';
    if (origin === 'validation') return 'not-run';
  }
  return keyed ? toKeep(captured) : SEEN;
}

/** The ending of a run that failed or said no, when something may have been done all the same. */
export function afterDoubt(ending: Ending): Ending {
  if (typeof ending === 'string') return 'unknown';
  return { ...ending, headers: { ...ending.headers, [HEADER.outcome]: 'unknown' } };
}

/** A refusal that the handler returns commits its writes, as when it records a declined payment. One that it throws does not. */
export function effectsOf(ending: Ending, captured: Captured | undefined): Effects {
  if (typeof ending === 'string' || !captured) {
    return { response: undefined, keepWrites: false, needsWrites: false };
  }
  const keepWrites = captured.origin === 'handler';
  return { response: ending, keepWrites, needsWrites: keepWrites && captured.status < 400 };
}
