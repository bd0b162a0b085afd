import { LRUCache } from 'lru-cache';
import type { Outcome } from '../core/errors.js';
import { HEADER } from '../wire/headers.js';
import type { Outgoing } from './request/headers.js';

/** An SDK resends within seconds, so only the latest keys matter. */
const MOST_KEYS = 10_000;

let inDoubt: LRUCache<string, true> | undefined;

/**
 * One of the requests that an SDK makes for one call of its own. To `client.fetch` each is a new call,
 * so only their idempotency key can carry doubt from one to the next.
 */
export class SdkRequest {
  private readonly key: string | undefined;
  /** Whether any request that came before this one is known here. */
  readonly accountedFor: boolean;

  constructor(origin: string, headers: Outgoing) {
    const key = headers[HEADER.idempotencyKey];
    this.key = key === undefined ? undefined : `${origin} ${String(key)}`;
    // OpenAI's SDK, like others made by Stainless, counts its retries in a header.
    this.accountedFor = key !== undefined || headers['x-stainless-retry-count'] === '0';
  }

  /** Records this request's outcome, and gives that of all the requests with its key. */
  ended(outcome: Outcome): Outcome {
    if (this.key === undefined) return outcome;
    if (outcome === 'unknown') (inDoubt ??= new LRUCache({ max: MOST_KEYS })).set(this.key, true);
    return inDoubt?.has(this.key) ? 'unknown' : outcome;
  }

  /** A success or a stored answer says what the earlier requests did. */
  settled(): void {
    if (this.key !== undefined) inDoubt?.delete(this.key);
  }
}
