import type { Admission, Recover } from '../../idempotency/admission.js';
import type { Claim, Eventually, StoredResponse } from '../../idempotency/store.js';
import type { Exchange } from '../middleware.js';
import { confirmDuplicate, REJECTIONS, replayOf, STILL_UNSURE } from './answers.js';
import { openCookies } from './cookies.js';
import { decoded, unacceptedCoding } from './encoding.js';
import type { HandlerState } from './handler-state.js';
import type { Reporter } from './reporter.js';

/** A request that has been read, and is ready for the store. */
export interface Attempt {
  readonly exchange: Exchange;
  readonly state: HandlerState;
  readonly claim: Claim | undefined;
  readonly recover: Recover | undefined;
}

/** Answers a request whose handler is not to run. */
export function answerInstead(
  attempt: Attempt,
  admission: Exclude<Admission, { kind: 'run' }>,
  reporter: Reporter,
): Eventually<void> {
  const { exchange, state, claim, recover } = attempt;
  if (state.key === undefined && admission.kind !== 'full') {
    reporter.rejected(claim, 'duplicate');
    return exchange.respond(confirmDuplicate());
  }
  if (admission.kind === 'replay') return replay(attempt, admission.response, reporter);
  const inDoubt = admission.kind === 'unknown';
  reporter.rejected(claim, admission.kind);
  if (inDoubt) reporter.stillInDoubt(claim, recover !== undefined);
  exchange.respond(inDoubt && recover ? STILL_UNSURE : REJECTIONS[admission.kind]);
}

/** Answers a request whose key could not be claimed, as the store failed. */
export function answerUnavailable(
  { exchange, claim }: Attempt,
  error: unknown,
  reporter: Reporter,
): void {
  reporter.storeFailed(error);
  reporter.rejected(claim, 'store-failed');
  exchange.respond(REJECTIONS['store-failed']);
}

function replay(
  { exchange, claim }: Attempt,
  stored: StoredResponse,
  reporter: Reporter,
): Eventually<void> {
  reporter.replayed(claim, stored.status);
  const answer = replayOf(openCookies(stored, exchange));
  const coding = unacceptedCoding(answer, exchange.header('accept-encoding'));
  if (coding === undefined) return exchange.respond(answer);
  return decoded(answer, coding)
    .catch((error) => (reporter.undecodable(claim, error), answer))
    .then((readable) => exchange.respond(readable));
}
