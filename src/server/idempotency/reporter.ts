import type { Clock } from '../../core/clock.js';
import { Emitter } from '../../core/emitter.js';
import { type Logger, throttled } from '../../core/logger.js';
import { keyIn } from '../../idempotency/identity.js';
import type { RunsObserver } from '../../idempotency/runs.js';
import type { Claim } from '../../idempotency/store.js';
import type { Captured } from '../middleware.js';
import type { RejectionReason } from './answers.js';

/** Names a key in an event. Neither field is there for a request that had no usable key. */
export interface KeyEvent {
  /** What `settle` takes. It holds a digest of the caller's scope, never the scope itself. */
  id: string | undefined;
  key: string | undefined;
}

/** What `idempotency` reports through `on`. */
export interface IdempotencyEvents {
  /** A stored response was sent. */
  replayed: KeyEvent & { status: number };
  /** A request was turned away. */
  rejected: KeyEvent & { reason: RejectionReason };
  /** A run answered 5xx or was abandoned, and left its key in doubt. */
  doubted: KeyEvent;
  /** `recover` was asked about a key. */
  recovered: KeyEvent & { state: 'done' | 'absent' | 'unsure' };
  /** A run ended after its key had been settled without it, so its answer was not kept. */
  fenced: KeyEvent;
  /** The store failed, or did not answer in time. */
  storeFailed: { error: unknown };
}

/** The counters of `idempotency`, since it was made. Each event has one. */
export interface IdempotencyStats {
  /** Handlers that are running now. */
  running: number;
  /** Handlers that were started. */
  started: number;
  replayed: number;
  rejected: Record<RejectionReason, number>;
  doubted: number;
  /** Times that `recover` answered `'done'` or `'absent'`. */
  recovered: number;
  fenced: number;
  storeFailures: number;
}

/** An outage fails every request, so it is logged only this often. */
const LOG_EVERY = 10_000;

/** Counts, emits and logs. */
export class Reporter implements RunsObserver {
  readonly emitter: Emitter<IdempotencyEvents>;
  readonly counts: IdempotencyStats = {
    running: 0,
    started: 0,
    replayed: 0,
    rejected: {
      invalid: 0,
      reused: 0,
      'in-flight': 0,
      unknown: 0,
      duplicate: 0,
      full: 0,
      'store-failed': 0,
    },
    doubted: 0,
    recovered: 0,
    fenced: 0,
    storeFailures: 0,
  };
  private readonly logger: Logger;
  private quietUntil = -Infinity;

  constructor(
    private readonly clock: Clock,
    logger: Logger,
  ) {
    this.logger = throttled(logger, clock);
    this.emitter = new Emitter(logger);
  }

  replayed(claim: Claim | undefined, status: number): void {
    this.counts.replayed++;
    if (this.emitter.active) this.emitter.emit('replayed', { ...named(claim), status });
  }

  rejected(claim: Claim | undefined, reason: RejectionReason): void {
    this.counts.rejected[reason]++;
    if (this.emitter.active) this.emitter.emit('rejected', { ...named(claim), reason });
    if (reason === 'full')
      this.logOutage({}, 'The idempotency store is full. Raise its limits, or shorten retention.');
  }

  /** `captured` is the run's answer, if it gave one. */
  doubted(claim: Claim, captured: Captured | undefined): void {
    this.counts.doubted++;
    this.emitter.emit('doubted', named(claim));
    this.logger.error(
      { ...named(claim), status: captured?.status, err: captured?.error },
      captured
        ? 'A handler failed, and left its idempotency key in doubt.'
        : 'A handler did not answer within abandonAfter, and left its idempotency key in doubt.',
    );
  }

  /** A process that died logged nothing, so this may be the first that anyone hears of its key. */
  stillInDoubt(claim: Claim | undefined, asked: boolean): void {
    this.logger.warn(
      named(claim),
      asked
        ? 'A retry was turned away, as recover cannot tell yet what became of its first run.'
        : 'A retry was turned away, as its first run died or failed and may have taken effect. Settle the key, or give idempotency recover, idempotent or transaction.',
    );
  }

  recoverFailed(claim: Claim, err: unknown): void {
    this.logger.error(
      { ...named(claim), err },
      'recover failed, so the idempotency key stays in doubt.',
    );
  }

  undecodable(claim: Claim | undefined, err: unknown): void {
    this.logger.error(
      { ...named(claim), err },
      'A stored response could not be decompressed, so it was replayed as it is.',
    );
  }

  commitFailed(claim: Claim | undefined, err: unknown): void {
    this.logger.error(
      { ...named(claim), err },
      "A request's transaction did not commit, or its commit was not confirmed.",
    );
  }

  recovered(claim: Claim, state: 'done' | 'absent' | 'unsure'): void {
    if (state !== 'unsure') this.counts.recovered++;
    this.emitter.emit('recovered', { ...named(claim), state });
  }

  fenced(claim: Claim): void {
    this.counts.fenced++;
    this.emitter.emit('fenced', named(claim));
    this.logger.warn(
      named(claim),
      'A handler ended after its idempotency key was settled without it.',
    );
  }

  storeFailed(error: unknown): void {
    this.counts.storeFailures++;
    this.emitter.emit('storeFailed', { error });
    this.logOutage({ err: error }, 'The idempotency store failed.');
  }

  private logOutage(fields: object, message: string): void {
    if (this.clock.now() < this.quietUntil) return;
    this.quietUntil = this.clock.now() + LOG_EVERY;
    this.logger.error(fields, message);
  }
}

function named(claim: Claim | undefined): KeyEvent {
  const key = claim && keyIn(claim.id);
  return { id: key === undefined ? undefined : claim?.id, key };
}
