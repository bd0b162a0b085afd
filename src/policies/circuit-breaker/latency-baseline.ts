import type { AbortCause } from '../../core/scope.js';

/** How far each new sample moves the averages. */
const WEIGHT = 0.1;

/**
 * Judges calls that a deadline from outside the breaker cut short. Such a call was either too
 * impatient for a healthy service or met a hung one, and only the service's usual pace tells which.
 */
export class LatencyBaseline {
  private samples = 0;
  private usual = 0;
  private slowest = 0;
  /** When the first call to be cut short since the last answer began. */
  private silentSince: number | undefined = undefined;

  /** Whether to time this call though nothing can cut it: a few are enough to know the pace. */
  wantsSample(calls: number): boolean {
    return this.samples < 8 || calls % 32 === 0;
  }

  /** The service answered, in `elapsed` milliseconds if the call was timed. */
  answered(elapsed: number | undefined): void {
    this.silentSince = undefined;
    if (elapsed === undefined) return;
    this.usual += (elapsed - this.usual) * Math.max(WEIGHT, 1 / ++this.samples);
    this.slowest = Math.max(elapsed, this.slowest + (this.usual - this.slowest) * WEIGHT * WEIGHT);
  }

  /** Whether a call cut short after `elapsed` milliseconds counts against the service. */
  blamesService(cause: AbortCause, elapsed: number, now: number, window: number): boolean {
    if (elapsed <= this.usual) return false;
    // The pipeline's owner chose this limit as long enough.
    if (cause === 'timeout') return true;
    this.silentSince ??= now - elapsed;
    // Below 10 ms, a pause in this very process would pass for a hung service.
    const farTooSlow = this.samples > 0 && elapsed > Math.max(10, 2 * this.slowest);
    return farTooSlow || now - this.silentSince >= window;
  }
}
