import type { Timer } from '../../core/clock.js';
import { type Environment } from '../../core/environment.js';
import { notify } from '../../core/guard.js';
import type { Delivery, SubscribeOptions } from './broker.js';

/** How a delivery ended. `'expired'` means that its `ackTimeout` passed first. */
export type Settlement = 'acked' | 'released' | 'expired';

/** Tells the broker how a delivery ended. */
export type Settle = (settlement: Settlement) => void;

/** A message as a driver hands it over. */
export type Arrival = Omit<Delivery, 'ack' | 'release'>;

interface Batch {
  deliveries: Set<HeldDelivery>;
  timer?: Timer;
}

class HeldDelivery implements Delivery {
  readonly body: string | Uint8Array;
  readonly attributes: Arrival['attributes'];
  readonly redelivered: boolean;

  constructor(
    message: Arrival,
    readonly end: Settle,
  ) {
    this.body = message.body;
    this.attributes = message.attributes;
    this.redelivered = message.redelivered;
  }

  ack(): void {
    this.end('acked');
  }

  release(): void {
    this.end('released');
  }
}

/** The messages that one subscription holds: handed over in batches, settled once, and timed out. */
export class Inbox {
  /** How many are unsettled. */
  held = 0;
  /** Called after each settlement, for a broker that must ask for more. */
  onRoom: (() => void) | undefined;
  private readonly batches = new Set<Batch>();
  private filling: Batch | undefined;
  closed = false;

  constructor(
    readonly options: SubscribeOptions,
    private readonly environment: Environment,
    private readonly counts: { delivered: number; unsettled: number },
  ) {}

  /** How many more it may hold. */
  get room(): number {
    return this.closed ? 0 : Math.max(0, this.options.prefetch - this.held);
  }

  isFor(stream: string, group: string): boolean {
    return this.options.stream === stream && this.options.group === group;
  }

  add(message: Arrival, settle: Settle): void {
    if (this.closed) return settle('released');
    const batch = (this.filling ??= this.openBatch());
    let open = true;
    const delivery = new HeldDelivery(message, (settlement) => {
      if (!open) return;
      const wasHeld = this.drop(batch, delivery);
      // Work that finished late is still worth an ack, but a late release would take it from another.
      if (wasHeld || settlement === 'acked') settle(settlement);
      open = settlement === 'expired';
      if (wasHeld) this.onRoom?.();
    });
    batch.deliveries.add(delivery);
    this.held++;
    this.counts.unsettled++;
  }

  /** Ends everything held, as when the connection that it came on is gone. */
  settleAll(settlement: Settlement): void {
    for (const batch of this.batches) for (const held of batch.deliveries) held.end(settlement);
  }

  /** Releases what is held, and whatever is still on its way. */
  close(): void {
    this.closed = true;
    this.settleAll('released');
  }

  private openBatch(): Batch {
    const batch: Batch = { deliveries: new Set() };
    this.batches.add(batch);
    // A client hands over a socket's worth of messages one by one, before any microtask runs.
    queueMicrotask(() => this.handOver(batch));
    return batch;
  }

  private handOver(batch: Batch): void {
    const { clock, logger } = this.environment;
    this.filling = undefined;
    if (batch.deliveries.size === 0) return;
    this.batches.add(batch);
    batch.timer = clock.setTimer(() => {
      for (const held of batch.deliveries) held.end('expired');
    }, this.options.ackTimeout);
    this.counts.delivered += batch.deliveries.size;
    notify(logger, 'onMessages', () => this.options.onMessages([...batch.deliveries]));
  }

  private drop(batch: Batch, delivery: HeldDelivery): boolean {
    if (!batch.deliveries.delete(delivery)) return false;
    this.held--;
    this.counts.unsettled--;
    if (batch.deliveries.size === 0) {
      batch.timer?.cancel();
      this.batches.delete(batch);
    }
    return true;
  }
}
