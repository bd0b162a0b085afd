import type { Entry } from './history.js';

/** A signal that was sent to a saga. */
export interface SentSignal {
  /** Its place among the saga's mail, from 1. */
  number: number;
  name: string;
  /** As JSON. */
  data: string | undefined;
}

/** What has been sent to a saga from outside. */
export interface Mail {
  /** How many signals and cancellations there have been. A saga never rests with any unread. */
  count: number;
  /** The reason, if it has been cancelled. */
  cancelled: string | undefined;
  /** Oldest first. */
  signals: SentSignal[];
}

export const NO_MAIL: Mail = { count: 0, cancelled: undefined, signals: [] };

/** The mail that a saga has read, and the signals that no wait has taken. */
export class Inbox {
  count = 0;
  cancelled: string | undefined;
  private readonly untaken = new Map<string, SentSignal[]>();

  constructor(mail: Mail, history: readonly Entry[]) {
    const taken = new Set(history.map((entry) => entry.signal));
    this.add({ ...mail, signals: mail.signals.filter(({ number }) => !taken.has(number)) });
  }

  /** `mail.signals` are those that came after `count`. */
  add(mail: Mail): void {
    for (const signal of mail.signals) {
      const queue = this.untaken.get(signal.name);
      if (queue) queue.push(signal);
      else this.untaken.set(signal.name, [signal]);
    }
    this.count = mail.count;
    this.cancelled = mail.cancelled;
  }

  take(name: string): SentSignal | undefined {
    return this.untaken.get(name)?.shift();
  }
}
