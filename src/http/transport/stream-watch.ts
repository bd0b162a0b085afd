import { onAbort } from '../../core/caller-signal.js';
import type { Clock, Timer } from '../../core/clock.js';
import { formatDuration } from '../../core/duration.js';
import { setExpiry } from '../../core/expiry.js';
import { timedOut } from '../../core/within.js';
import type { ResponseHeaders } from '../types.js';

/** What still binds a body that is read after its call has returned. */
export interface StreamLimits {
  readonly label: string;
  readonly streamTimeout: number | false;
  readonly signal: AbortSignal | undefined;
  readonly clock: Clock;
}

/** Ends a streamed body, and so frees its connection, if it drips, is forgotten or is aborted. */
export class StreamWatch {
  /** Server-sent events are meant never to end, so only a silence counts against them. */
  private readonly endless: boolean;
  private since: number;
  private timer: Timer | undefined;
  private readonly stopListening: () => void;

  constructor(
    private readonly limits: StreamLimits,
    headers: ResponseHeaders,
    private readonly end: (reason: unknown) => void,
  ) {
    this.endless = /^text\/event-stream\b/i.test(headers['content-type'] ?? '');
    this.since = limits.clock.now();
    this.stopListening = onAbort(limits.signal, end);
    if (limits.streamTimeout !== false) this.wait(limits.streamTimeout, limits.streamTimeout);
  }

  heard(): void {
    if (this.endless) this.since = this.limits.clock.now();
  }

  stop(): void {
    this.timer?.cancel();
    this.stopListening();
  }

  private wait(delay: number, limit: number): void {
    const { clock, label } = this.limits;
    this.timer = setExpiry(
      clock,
      () => {
        const left = this.since + limit - clock.now();
        if (left > 0) return this.wait(left, limit);
        const fault = this.endless ? 'was silent for' : 'was not read to its end in';
        const message = `The response to ${label} ${fault} ${formatDuration(limit)}. Raise streamTimeout if that is expected.`;
        this.end(timedOut(message));
      },
      delay,
    );
    this.timer.unref();
  }
}
