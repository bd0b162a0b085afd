import type { ConsumerSettings } from '../options.js';

/** The most bytes of messages that an instance asks its broker for. Parked events get as much again. */
export const WINDOW_BYTES = 16 * 2 ** 20;
/** With fewer, one key's events would soon be all that there is to choose from. */
const LEAST_WINDOW = 16;

/** So many events, or so many bytes of them, whichever is less. */
export interface Amount {
  messages: number;
  bytes: number;
}

type Settings = Pick<ConsumerSettings, 'prefetch' | 'concurrency' | 'handlerTimeout'>;

/** Decides how many events to take on: those that can be started well before their acks are due. No I/O. */
export class FlowControl {
  /** Milliseconds that an event has lately kept a handler busy. */
  private cost: number | undefined;
  private widening = 1;

  constructor(
    private readonly settings: Settings,
    private readonly jobs: { readonly size: number },
  ) {}

  /** The most messages to hold unsettled. */
  get window(): number {
    const { prefetch, concurrency, handlerTimeout } = this.settings;
    const startable = this.cost === undefined ? 0 : handlerTimeout / 4 / this.cost;
    const each = Math.max(startable, 2 * this.jobs.size * this.widening);
    return Math.min(prefetch, Math.max(LEAST_WINDOW, Math.ceil(concurrency * each)));
  }

  /** A job of so many events took so many milliseconds. */
  measure(events: number, duration: number): void {
    const cost = duration / events;
    this.cost = this.cost === undefined ? cost : this.cost + (cost - this.cost) / 8;
  }

  /**
   * Events left memory without running, as duplicates or to be parked. While handlers are idle the
   * window grows, so that it soon gets past a run of such events to those that can be started.
   */
  passedOver(isHungry: boolean): void {
    this.widening = isHungry ? Math.min(4 * this.widening, this.settings.prefetch) : 1;
  }

  /** Every handler has work. */
  saturated(): void {
    this.widening = 1;
  }
}
