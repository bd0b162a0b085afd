import { RollingWindow } from '../../core/rolling-window.js';
import type { BreakerSettings, CircuitState } from './options.js';

/** A breaker's decisions. It is told the time, and so needs no timer. */
export class Circuit {
  state: CircuitState = 'closed';
  isolated = false;
  /** Goes up with each change of state, so that a result from before one can be ignored. */
  generation = 0;
  readonly recent: RollingWindow;
  /** The failure that last opened it. A slow call that succeeded has none. */
  lastError: unknown = undefined;
  private failuresInARow = 0;
  /** When open, the start of the rest. When half-open, the start of the newest probe. */
  private since = 0;
  private probesOut = 0;
  private probesPassed = 0;

  constructor(
    public settings: BreakerSettings,
    private readonly changed: (from: CircuitState, to: CircuitState) => void,
  ) {
    this.recent = new RollingWindow(settings.window);
  }

  /** Applies what the passing of time alone changes. */
  refresh(now: number): void {
    if (this.state === 'closed' || this.isolated || this.retryAfter(now) > 0) return;
    if (this.state === 'open') this.become('half-open', now);
    // Probes that never answer must not hold the circuit half-open for ever.
    else if (this.probesOut > 0) this.probesOut = 0;
  }

  /** Whether a call may go while the circuit is not closed. If so, it is a probe. */
  admitProbe(now: number): boolean {
    this.refresh(now);
    if (this.state !== 'half-open') return this.state === 'closed';
    if (this.probesOut + this.probesPassed >= this.settings.probes && this.probesOut > 0)
      return false;
    this.probesOut++;
    this.since = now;
    return true;
  }

  /** Milliseconds left of the rest. */
  retryAfter(now: number): number {
    return Math.max(0, this.since + this.settings.openFor - now);
  }

  succeeded(now: number): void {
    if (this.state === 'closed') {
      this.failuresInARow = 0;
      this.recent.advance(now);
      this.recent.calls++;
      return;
    }
    this.inconclusive();
    if (++this.probesPassed >= this.settings.probes) this.become('closed', now);
  }

  failed(now: number, error?: unknown): void {
    this.failuresInARow++;
    this.recent.advance(now);
    this.recent.calls++;
    this.recent.marked++;
    if (this.state !== 'half-open' && !this.overLimit()) return;
    this.lastError = error;
    this.become('open', now);
  }

  /** The call said nothing about the service. If it was a probe, another may go. */
  inconclusive(): void {
    if (this.probesOut > 0) this.probesOut--;
  }

  become(state: CircuitState, now: number): void {
    const from = this.state;
    this.state = state;
    this.since = now;
    this.generation++;
    this.failuresInARow = this.probesOut = this.probesPassed = 0;
    if (state === 'closed') this.recent.clear();
    if (from !== state) this.changed(from, state);
  }

  private overLimit(): boolean {
    const { consecutiveFailures, minimumCalls } = this.settings;
    if (this.failuresInARow >= (consecutiveFailures ?? Infinity)) return true;
    const rate = this.settings.failureRate ?? (consecutiveFailures ? Infinity : 0.5);
    const { calls, marked } = this.recent;
    return calls >= minimumCalls && marked / calls >= rate;
  }
}
