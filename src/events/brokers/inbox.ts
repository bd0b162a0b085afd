import type { Environment } from '../../core/environment.js';
import { notify } from '../../core/guard.js';
import { TimerList } from '../../core/timer-list.js';
import type { SubscribeOptions, SubscriptionLimit } from './broker.js';
import type { Arrival, Inbox, Settlement } from './driver.js';
import { HeldDelivery, type Holder } from './held-delivery.js';
import { Limit } from './limit.js';

/** An `Inbox`, with the side of it that faces the subscriber. */
export class MemberInbox implements Inbox, Holder {
  held = 0;
  bytes = 0;
  closed = false;
  onChange: (() => void) | undefined;
  private started = false;
  private isChanging = false;
  private isTurningAway = false;
  private readonly limit: Limit;
  private readonly deliveries: TimerList;
  private arrived: HeldDelivery[] = [];
  /** When those that have just arrived expire. The clock is read once for them all. */
  private arrivalsExpireAt = 0;

  constructor(
    readonly options: SubscribeOptions,
    private readonly environment: Environment,
    private readonly counts: { delivered: number; unsettled: number },
  ) {
    this.limit = new Limit(options.prefetch);
    this.deliveries = new TimerList(environment.clock);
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
    if (this.closed) return this.turnAway(settle);
    const delivery = new HeldDelivery(this, message, settle, extend);
    // A client hands over a socket's worth of messages one by one, before any microtask runs.
    if (this.arrived.push(delivery) === 1) {
      this.arrivalsExpireAt = this.deadline();
      queueMicrotask(() => this.handOver());
    }
    delivery.expiresAt = this.arrivalsExpireAt;
    this.deliveries.add(delivery);
    this.limit.measure(delivery.bytes);
    this.count(delivery, 1);
  }

  settle(delivery: HeldDelivery, settlement: Settlement): void {
    if (delivery.state === 'settled') return;
    const wasHeld = delivery.state === 'held';
    delivery.state = settlement === 'expired' ? 'expired' : 'settled';
    this.deliveries.remove(delivery);
    if (wasHeld) this.count(delivery, -1);
    // Work that finished late is still worth an ack, but a late release would take it from another.
    if (!wasHeld && settlement !== 'acked') return;
    notify(this.environment.logger, 'settle', () => delivery.onSettled(settlement));
    this.changed();
  }

  extend(delivery: HeldDelivery): void {
    if (!this.deliveries.remove(delivery)) return;
    delivery.expiresAt = this.deadline();
    this.deliveries.add(delivery);
    if (delivery.onExtended) notify(this.environment.logger, 'extend', delivery.onExtended);
  }

  settleAll(settlement: Settlement): void {
    // Counted, since a driver may add a message again as it is told.
    for (let left = this.held; left > 0 && this.deliveries.first; left--) {
      this.settle(this.deliveries.first as HeldDelivery, settlement);
    }
  }

  /** Releases what is held, and whatever is still on its way. */
  close(): void {
    this.closed = true;
    this.settleAll('released');
  }

  /** A log's driver answers a release by adding the message again, which must not go round for ever. */
  private turnAway(settle: (settlement: Settlement) => void): void {
    if (this.isTurningAway) return;
    this.isTurningAway = true;
    notify(this.environment.logger, 'settle', () => settle('released'));
    this.isTurningAway = false;
  }

  /** Acks come by the hundred, and the driver hears of them once. */
  private changed(): void {
    if (this.isChanging) return;
    this.isChanging = true;
    queueMicrotask(() => {
      this.isChanging = false;
      if (this.onChange) notify(this.environment.logger, 'onChange', this.onChange);
    });
  }

  private deadline(): number {
    return this.environment.clock.now() + this.options.ackTimeout;
  }

  private count({ bytes }: HeldDelivery, change: 1 | -1): void {
    this.held += change;
    this.bytes += change * bytes;
    this.counts.unsettled += change;
  }

  private handOver(): void {
    const batch = this.arrived.filter(({ state }) => state === 'held');
    this.arrived = [];
    if (batch.length === 0) return;
    this.counts.delivered += batch.length;
    notify(this.environment.logger, 'onMessages', () => this.options.onMessages(batch));
  }
}
