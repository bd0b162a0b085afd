import type { Duration } from './duration.js';
import type { Outcome } from './errors.js';
import type { Classify } from './outcome.js';

/** What an action is told about the call that it serves. */
export interface Call {
  /** Aborts on a timeout or the caller's abort, and never after success. Fresh for each attempt. */
  readonly signal: AbortSignal;
  /** A cheaper way than `signal` to hear of an abort. Returns a function that stops listening. */
  onAbort(listener: (reason: unknown) => void): () => void;
  /** Which run of the action this is, from 1. */
  readonly attempt: number;
  /** Milliseconds until the nearest deadline, or `Infinity`. */
  remaining(): number;
  /** The same for every attempt: the one given to `run`, or else a random UUID. */
  readonly idempotencyKey: string;
}

/** The work that a policy protects. */
export type Action<Value> = (call: Call) => Value | PromiseLike<Value>;

/** The answer to "did it happen?". `'absent'` promises that it can no longer happen either. */
export type Verdict<Value> =
  { state: 'done'; value: Value } | { state: 'absent' } | { state: 'unsure' };

/** Under overload, `adaptiveLimit` sheds `'low'` first and `'high'` last. */
export type Priority = 'low' | 'normal' | 'high';

/** The options of one call. */
export interface RunOptions<Value = unknown> {
  /** Aborts the call, which then rejects with the signal's own reason. */
  signal?: AbortSignal | undefined;
  /** Whether running the action twice is harmless. Overrides the policy's setting. */
  idempotent?: boolean | undefined;
  /** The value of `call.idempotencyKey`. Default: a random UUID. */
  idempotencyKey?: string | undefined;
  /** Asks "did it happen?" after an unknown outcome. */
  verify?: ((call: Call) => Verdict<Value> | PromiseLike<Verdict<Value>>) | undefined;
  /** How long `verify` may take before it counts as unsure. Default: `'10s'`. */
  verifyTimeout?: Duration | undefined;
  /** Says what the action's errors mean. By default they are `'refused'` or `'unknown'`. */
  classify?: Classify | undefined;
  /** The entry that `cache` reads and fills. */
  cacheKey?: string | undefined;
  /** Whose allowance or policy `rateLimit` and `partitioned` use. Default: a shared one. */
  partition?: string | undefined;
  /** Default: `'normal'`. */
  priority?: Priority | undefined;
}

/** How a call ended. `degraded` marks a fallback or a stale value; `attempts` counts runs of the action. */
export type Settled<Value> =
  | { ok: true; value: Value; degraded: boolean }
  | { ok: false; error: unknown; outcome: Outcome; attempts: number };
