import type { Timer } from '../../core/clock.js';
import type { Environment } from '../../core/environment.js';
import { notify } from '../../core/guard.js';
import type { Delivery, SubscribeOptions, SubscriptionLimit } from './broker.js';
import type { Arrival, Inbox, Settlement } from './driver.js';
import { Limit } from './limit.js';

class HeldDelivery implements Delivery {
  readonly body: string | Uint8Array;
  readonly attributes: Arrival['attributes'];
  readonly redelivered: boolean;
  readonly bytes: number;
  expiresAt = Infinity;

  constructor(
    message: Arrival,
    readonly end: (settlement: Settlement) => void,
    readonly extend: () => void,
  ) {
    this.body = message.body;
    this.attributes = message.attributes;
    this.redelivered = message.redelivered ?? false;
    this.bytes = Buffer.byteLength(message.body);
  }

  ack(): void {
    this.end('acked');
  }

  release(): void {
    this.end('released');
  }
}

/** An `Inbox`, with the side of it that faces the subscriber. */
export class MemberInbox implements Inbox {
  bytes = 0;
  closed = false;
  onChange: (() => void) | undefined;
  private started = false;
  private readonly limit: Limit;
  /** In the order in which they expire, so that one timer serves them all. */
  private readonly deliveries = new Set<HeldDelivery>();
  private arrived: HeldDelivery[] = [];
  private timer: Timer | undefined;

  constructor(
    readonly options: SubscribeOptions,
    private readonly environment: Environment,
    private readonly counts: { delivered: number; unsettled: number },
  ) {
    this.limit = new Limit(options.prefetch);
  }

  get held(): number {
    return this.deliveries.size;
  }

  get maxBytes(): number {
    return this.limit.bytes;
  }

  get capacity(): number {
    return this.limit.room(0, 0);
  }

  get room(): number {
    return this.started && !this.closed ? this.limit.room(this.held, this.bytes) : 0;
  }

  start(): void {
    this.started = true;
    this.changed();
  }

  setLimit(limit: SubscriptionLimit): void {
    if (this.limit.set(limit)) this.changed();
  }

  add(message: Arrival, settle: (settlement: Settlement) => void, extend?: () => void): void {
    const { logger } = this.environment;
    if (this.closed) return notify(logger, 'settle', () => settle('released'));
    let open = true;
    const end = (settlement: Settlement): void => {
      if (!open) return;
      open = settlement === 'expired';
      const wasHeld = this.drop(delivery);
      // Work that finished late is still worth an ack, but a late release would take it from another.
      if (wasHeld || settlement === 'acked') notify(logger, 'settle', () => settle(settlement));
      this.changed();
    };
    const delivery: HeldDelivery = new HeldDelivery(message, end, () => {
      if (!this.deliveries.delete(delivery)) return;
      this.hold(delivery);
      if (extend) notify(logger, 'extend', extend);
    });
    this.hold(delivery);
    this.limit.measure(delivery.bytes);
    this.bytes += delivery.bytes;
    this.counts.unsettled++;
    // A client hands over a socket's worth of messages one by one, before any microtask runs.
    if (this.arrived.push(delivery) === 1) queueMicrotask(() => this.handOver());
  }

  settleAll(settlement: Settlement): void {
    // A driver may add messages as these make room.
    for (const delivery of Array.from(this.deliveries)) delivery.end(settlement);
  }

  /** Releases what is held, and whatever is still on its way. */
  close(): void {
    this.closed = true;
    this.settleAll('released');
  }

  private changed(): void {
    if (this.onChange) notify(this.environment.logger, 'onChange', this.onChange);
  }

  private hold(delivery: HeldDelivery): void {
    const { clock } = this.environment;
    delivery.expiresAt = clock.now() + this.options.ackTimeout;
    this.deliveries.add(delivery);
    this.timer ??= clock.setTimer(() => this.expire(), this.options.ackTimeout);
  }

  private handOver(): void {
    const batch = this.arrived.filter((delivery) => this.deliveries.has(delivery));
    this.arrived = [];
    if (batch.length === 0) return;
    this.counts.delivered += batch.length;
    notify(this.environment.logger, 'onMessages', () => this.options.onMessages(batch));
  }

  private expire(): void {
    const { clock } = this.environment;
    const now = clock.now();
    for (const delivery of this.deliveries) {
      if (delivery.expiresAt > now) {
        this.timer?.cancel();
        this.timer = clock.setTimer(() => this.expire(), delivery.expiresAt - now);
        return;
      }
      delivery.end('expired');
    }
  }

  private drop(delivery: HeldDelivery): boolean {
    if (!this.deliveries.delete(delivery)) return false;
    this.bytes -= delivery.bytes;
    this.counts.unsettled--;
    if (this.deliveries.size === 0) {
      this.timer?.cancel();
      this.timer = undefined;
    }
    return true;
  }
}
