import type { Timer } from '../../core/clock.js';
import type { Environment } from '../../core/environment.js';
import { notify } from '../../core/guard.js';
import { integer } from '../../core/options.js';
import type { Delivery, IncomingMessage, SubscribeOptions, SubscriptionLimit } from './broker.js';

const DEFAULT_BYTES = 16_000_000;
const limitRule = integer(1);

/** How a delivery ended. `'expired'` means that its `ackTimeout` passed first; an ack may still follow. */
export type Settlement = 'acked' | 'released' | 'expired';

/** A message as a driver hands it over. */
export interface Arrival extends IncomingMessage {
  /** Default: false. */
  readonly redelivered?: boolean | undefined;
}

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

/** The messages that one subscription holds: counted, handed over in batches, settled once, and timed out. */
export class Inbox {
  maxMessages: number;
  maxBytes = DEFAULT_BYTES;
  /** Called when there may be more room than there was, for a broker that must ask for messages. */
  onRoom: (() => void) | undefined;
  closed = false;
  private started = false;
  private bytes = 0;
  /** In the order in which they expire, so that one timer serves them all. */
  private readonly deliveries = new Set<HeldDelivery>();
  private arrived: HeldDelivery[] = [];
  private timer: Timer | undefined;

  constructor(
    readonly options: SubscribeOptions,
    private readonly environment: Environment,
    private readonly counts: { delivered: number; unsettled: number },
  ) {
    this.maxMessages = options.prefetch;
  }

  /** How many messages are unsettled. */
  get held(): number {
    return this.deliveries.size;
  }

  /** How many more messages it may take. */
  get room(): number {
    return this.byteRoom > 0 ? Math.max(0, this.maxMessages - this.held) : 0;
  }

  /** How many more bytes it may take. The last message may go over. */
  get byteRoom(): number {
    return this.started && !this.closed ? Math.max(0, this.maxBytes - this.bytes) : 0;
  }

  isFor(stream: string, group: string): boolean {
    return this.options.stream === stream && this.options.group === group;
  }

  start(): void {
    this.started = true;
    this.onRoom?.();
  }

  limit({ messages = this.maxMessages, bytes = this.maxBytes }: SubscriptionLimit): void {
    const grew = messages > this.maxMessages || bytes > this.maxBytes;
    [this.maxMessages, this.maxBytes] = [
      limitRule(messages, 'limit: messages'),
      limitRule(bytes, 'limit: bytes'),
    ];
    if (grew) this.onRoom?.();
  }

  add(message: Arrival, settle: (settlement: Settlement) => void, extend?: () => void): void {
    if (this.closed) return settle('released');
    let open = true;
    const end = (settlement: Settlement): void => {
      if (!open) return;
      open = settlement === 'expired';
      const wasHeld = this.drop(delivery);
      // Work that finished late is still worth an ack, but a late release would take it from another.
      if (wasHeld || settlement === 'acked') settle(settlement);
      if (wasHeld) this.onRoom?.();
    };
    const delivery: HeldDelivery = new HeldDelivery(message, end, () => {
      if (!this.deliveries.delete(delivery)) return;
      this.hold(delivery);
      extend?.();
    });
    this.hold(delivery);
    this.bytes += delivery.bytes;
    this.counts.unsettled++;
    // A client hands over a socket's worth of messages one by one, before any microtask runs.
    if (this.arrived.push(delivery) === 1) queueMicrotask(() => this.handOver());
  }

  /** Ends everything held, as when the connection that it came on is gone. */
  settleAll(settlement: Settlement): void {
    for (const delivery of [...this.deliveries]) delivery.end(settlement);
  }

  /** Releases what is held, and whatever is still on its way. */
  close(): void {
    this.closed = true;
    this.settleAll('released');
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
