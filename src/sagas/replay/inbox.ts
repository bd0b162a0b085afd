import type { Entry } from './history.js';

/** A signal that was sent to a saga. */
export interface SentSignal {
  /** Its place among the saga's signals, from 1. */
  number: number;
  name: string;
  /** As JSON. */
  data: string | undefined;
}

/** What has been sent to a saga from outside. */
export interface SignalLog {
  /** How many signals there have been, counting a cancellation. A saga is never suspended with any unread. */
  count: number;
  /** The reason, if it has been cancelled. */
  cancelled: string | undefined;
  /** Oldest first. */
  sent: SentSignal[];
}

export const NO_SIGNALS: SignalLog = { count: 0, cancelled: undefined, sent: [] };

/** How many signals a saga has read, and those that no wait has taken. */
export class Inbox {
  count = 0;
  cancelled: string | undefined;
  private readonly untaken = new Map<string, SentSignal[]>();

  constructor(signals: SignalLog, history: readonly Entry[]) {
    const taken = new Set(history.map((entry) => entry.signal));
    this.add({ ...signals, sent: signals.sent.filter(({ number }) => !taken.has(number)) });
  }

  /** `signals.sent` are those that came after `count`. */
  add(signals: SignalLog): void {
    for (const signal of signals.sent) {
      const queue = this.untaken.get(signal.name);
      if (queue) queue.push(signal);
      else this.untaken.set(signal.name, [signal]);
    }
    this.count = signals.count;
    this.cancelled = signals.cancelled;
  }

  take(name: string): SentSignal | undefined {
    return this.untaken.get(name)?.shift();
  }
}
