import type { Verdict } from '../core/call.js';
import type { Claim, Eventually, IdempotencyStore, KeyRecord, StoredResponse } from './store.js';

/** What becomes of a request with a key. */
export type Admission =
  /** The key is now this claim's: run the handler. With `repeats`, an earlier run may have done the work. */
  | { readonly kind: 'run'; readonly repeats?: boolean }
  | { readonly kind: 'replay'; readonly response: StoredResponse }
  /** The key belongs to another request, or to a run that is alive, or there is no room for it. */
  | { readonly kind: 'reused' | 'in-flight' | 'full' }
  /** The run with this token died or failed, and may have done its work. */
  | { readonly kind: 'unknown'; readonly token: string };

/** What became of a run, or else that it does no harm to run again. */
export type Finding = Verdict<StoredResponse> | { readonly state: 'repeatable' };

/** Finds out what became of a run that died or failed. */
export type Recover = () => Promise<Finding>;

const RUN: Admission = { kind: 'run' };
const IN_FLIGHT: Admission = { kind: 'in-flight' };

/** What a store's answer to a claim means. This is the whole state machine, and does no I/O. */
function judge(found: 'claimed' | 'full' | KeyRecord, fingerprint: string): Admission {
  if (found === 'claimed') return RUN;
  if (found === 'full') return { kind: 'full' };
  if (found.fingerprint !== fingerprint) return { kind: 'reused' };
  if (found.response) return { kind: 'replay', response: found.response };
  return found.lapsed ? { kind: 'unknown', token: found.token } : IN_FLIGHT;
}

/** Claims a key, and asks `recover` about a run that left it in doubt. */
export function admit(
  store: IdempotencyStore,
  claim: Claim,
  recover: Recover | undefined,
): Eventually<Admission> {
  const found = store.claim(claim);
  return found instanceof Promise
    ? found.then((answer) => resolveDoubt(store, claim, answer, recover))
    : resolveDoubt(store, claim, found, recover);
}

function resolveDoubt(
  store: IdempotencyStore,
  claim: Claim,
  found: 'claimed' | 'full' | KeyRecord,
  recover: Recover | undefined,
): Eventually<Admission> {
  const admission = judge(found, claim.fingerprint);
  if (admission.kind !== 'unknown' || !recover) return admission;
  return recover().then((verdict) => applyVerdict(store, claim, admission.token, verdict));
}

/**
 * Acts on a verdict about the run with this token. The key changes hands only now, and only from
 * that run: a verdict is worthless once another has started, and an unsure one must not fence out
 * an owner that was merely frozen.
 */
export async function applyVerdict(
  store: IdempotencyStore,
  claim: Claim,
  token: string,
  verdict: Finding,
): Promise<Admission> {
  if (verdict.state === 'unsure') return { kind: 'unknown', token };
  if (!(await store.takeOver(claim, token))) return IN_FLIGHT;
  if (verdict.state === 'absent') return RUN;
  if (verdict.state === 'repeatable') return { kind: 'run', repeats: true };
  const kept = await store.complete(claim, verdict.value);
  return kept ? { kind: 'replay', response: verdict.value } : IN_FLIGHT;
}
