import { inBackground } from '../background/task.js';
import type { Clock, Timer } from '../core/clock.js';
import { type Linked, LinkedList } from '../core/linked-list.js';
import type { Claim, Eventually, IdempotencyStore, StoredResponse } from './store.js';

/** How a run ended: with an answer to keep, having done nothing, or having perhaps done something. */
export type Ending = StoredResponse | 'not-run' | 'unknown';

/** A claim whose lease is being kept alive. */
export interface Run extends Linked<Run> {
  readonly claim: Claim;
  /** Set once it has ended, for as long as the store has not been told. */
  ending: Ending | undefined;
  giveUpAt: number;
  /** Whether the store is being told of its ending. */
  finishing: boolean;
  renewing: boolean;
}

/** What `Runs` reports. Neither may throw. */
export interface RunsObserver {
  /** The key was settled or has expired behind the run's back. */
  fenced(claim: Claim): void;
  storeFailed(error: unknown): void;
}

/** Renews the leases of live runs on one timer, and records how each ends, again and again if it must. */
export class Runs {
  private readonly live = new LinkedList<Run>();
  private timer: Timer | undefined = undefined;

  /** `store` is a `guarded` one, which never throws. */
  constructor(
    private readonly store: IdempotencyStore,
    private readonly settings: { clock: Clock; lease: number; abandonAfter: number },
    private readonly observer: RunsObserver,
  ) {}

  start(claim: Claim): Run {
    const run: Run = {
      claim,
      previous: undefined,
      following: undefined,
      ending: undefined,
      giveUpAt: Infinity,
      finishing: false,
      renewing: false,
    };
    this.live.push(run);
    if (!this.timer) this.schedule();
    return run;
  }

  /** Records the ending. It never fails: if the store does, the next renewal tries again instead. */
  finish(run: Run, ending: Ending): Eventually<void> {
    run.ending = ending;
    const written = this.write(run.claim, ending);
    if (!(written instanceof Promise)) return this.recorded(run, written);
    run.finishing = true;
    return written.then(
      (held) => this.recorded(run, held),
      (error) => this.failed(run, error),
    );
  }

  private write(claim: Claim, ending: Ending): Eventually<boolean | void> {
    if (ending === 'not-run') return this.store.release(claim);
    if (ending === 'unknown') return this.store.renew({ ...claim, lease: 0 });
    return this.store.complete(claim, ending);
  }

  private recorded(run: Run, held: boolean | void): void {
    this.live.remove(run);
    if (held === false) this.observer.fenced(run.claim);
  }

  private failed(run: Run, error: unknown): void {
    const now = this.settings.clock.now();
    run.finishing = false;
    run.giveUpAt = Math.min(run.giveUpAt, now + this.settings.abandonAfter);
    if (now >= run.giveUpAt) this.live.remove(run);
    this.observer.storeFailed(error);
  }

  private schedule(): void {
    const { clock, lease } = this.settings;
    // A third of the lease lets one renewal fail without a lapse.
    this.timer = inBackground(() => clock.setTimer(() => this.tick(), lease / 3));
    this.timer.unref();
  }

  private tick(): void {
    this.timer = undefined;
    const runs: Run[] = [];
    for (let run = this.live.first; run; run = run.following) runs.push(run);
    for (const run of runs) {
      // An answer may wait long for a busy pool, and its key must not lapse meanwhile.
      if (!run.renewing && run.ending !== 'unknown') void this.renew(run);
      if (!run.finishing && run.ending) void this.finish(run, run.ending);
    }
    if (this.live.size > 0) this.schedule();
  }

  private async renew(run: Run): Promise<void> {
    run.renewing = true;
    try {
      await this.store.renew(run.claim);
      // The renewal may have overtaken the end of a failed run, and made it look alive again.
      if (run.ending === 'unknown') await this.write(run.claim, run.ending);
    } catch (error) {
      this.observer.storeFailed(error);
    }
    run.renewing = false;
  }
}
