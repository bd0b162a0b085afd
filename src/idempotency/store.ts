/** A value, or a promise of it. A store in memory answers at once, which saves each call a promise. */
export type Eventually<Value> = Value | Promise<Value>;

/** The answer that is kept for a key. */
export interface StoredResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly body: string | Uint8Array;
}

/** One run's hold on a key. */
export interface Claim {
  /** The caller's scope and key, as one well-formed string with no control characters. */
  readonly id: string;
  /** A digest of the request. Like the token, it has no spaces. */
  readonly fingerprint: string;
  /** Unique to this run. Every later write is fenced by it. */
  readonly token: string;
  /** Whole milliseconds for which the run counts as alive without a renewal. */
  readonly lease: number;
  /** Whole milliseconds for which the key is kept once its run has ended or lapsed. */
  readonly retention: number;
}

/** What a store holds for a key. */
export interface KeyRecord extends Pick<Claim, 'fingerprint' | 'token'> {
  /** Whether the lease has run out, by the store's clock. */
  readonly lapsed: boolean;
  readonly response: StoredResponse | undefined;
}

/** Where idempotency keys live. Each method is atomic, and a key past its retention is absent. */
export interface IdempotencyStore {
  /**
   * Says that nothing leaves the process. A short request is then its own fingerprint, in any
   * characters, which saves a digest. Default: false.
   */
  readonly inProcess?: boolean;
  /**
   * Takes an absent key, or returns what is there. A bounded store answers `'full'` rather than
   * drop a key that it has promised to keep.
   */
  claim(claim: Claim): Eventually<'claimed' | 'full' | KeyRecord>;
  read(id: string): Eventually<KeyRecord | undefined>;
  /** Takes the key from the run with this token, if that run has lapsed and left no response. */
  takeOver(claim: Claim, token: string): Eventually<boolean>;
  /** Makes the lease end `claim.lease` from now. False if the claim no longer holds an open key. */
  renew(claim: Claim): Eventually<boolean>;
  /** Keeps the response, even after a lapse. False if the key is no longer this claim's. */
  complete(claim: Claim, response: StoredResponse): Eventually<boolean>;
  /** Forgets the key, if it is this claim's and has no response. */
  release(claim: Claim): Eventually<void>;
}
