import { createHash, randomUUID } from 'node:crypto';

// A key says when it was issued, so that a barrier can tell a new key from one that it has pruned.
// Its nonce is a version 8 UUID: the time, a mark that other such UUIDs lack, and 62 random bits.
const DATED = /^([0-9a-f]{8})-([0-9a-f]{4})-85a6-[0-9a-f]{4}-[0-9a-f]{12}(?:[:~]|$)/;
const UNDATED_FROM = 'tttttttt-tttt-85a6'.length;

/**
 * The most by which a key's date lags behind its step. Steps that begin this soon after their saga
 * carry its nonce as it is, which workers that do not date their keys agree on.
 */
export const DATING_PERIOD = 14 * 86_400_000;

const FIT_FOR_A_HEADER = /^[\w.-]{1,64}$/;

/** The root of a new saga's idempotency keys, which no other saga can share. */
export const createNonce = (now: number): string => dated(randomUUID(), now);

/** At most 110 characters of ASCII, which any `Idempotency-Key` header can carry. */
export function runKeyOf(nonce: string, step: { name: string; startedAt: number }): string {
  const { name, startedAt } = step;
  const age = startedAt - (dateOfKey(nonce) ?? Infinity);
  const root = age < DATING_PERIOD ? nonce : dated(nonce, startedAt);
  if (FIT_FOR_A_HEADER.test(name)) return `${root}:${name}`;
  return `${root}~${createHash('sha256').update(name).digest('base64url')}`;
}

/** When a saga issued this key, in milliseconds since 1970, or `undefined` if it does not say. */
export function dateOfKey(key: string): number | undefined {
  const [, high, low] = DATED.exec(key) ?? [];
  return high === undefined ? undefined : Number.parseInt(`${high}${low}`, 16);
}

function dated(uuid: string, time: number): string {
  const hex = Math.max(0, Math.floor(time)).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-85a6${uuid.slice(UNDATED_FROM)}`;
}
