import type { Verdict } from '../core/call.js';
import { applyVerdict } from './admission.js';
import { newToken } from './identity.js';
import type { Claim, IdempotencyStore, StoredResponse } from './store.js';

/**
 * Settles a key whose outcome is unknown, with no request at hand: `'done'` keeps a response for
 * it, and `'absent'` forgets it. False if the key is not in doubt.
 */
export async function settleKey(
  store: IdempotencyStore,
  key: Pick<Claim, 'id' | 'lease' | 'retention'>,
  verdict: Verdict<StoredResponse>,
): Promise<boolean> {
  const record = await store.read(key.id);
  if (!record?.lapsed || record.response) return false;
  const claim: Claim = { ...key, fingerprint: record.fingerprint, token: newToken() };
  const { kind } = await applyVerdict(store, claim, record.token, verdict);
  if (kind === 'run') await store.release(claim);
  return kind === 'run' || kind === 'replay';
}
