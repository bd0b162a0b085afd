import { type Loop, startLoop } from '../../background/loop.js';
import { READ_COMMITTED } from '../../database/sql.js';
import type { Delivery } from '../brokers/broker.js';
import { type Envelope, type OrderedEnvelope } from '../envelope/format.js';
import { parseEnvelope } from '../envelope/parse.js';
import { settle } from './acks.js';
import type { Context } from './context.js';
import { createCursors } from './cursor-store.js';
import { addDeadLetters } from './dead-letter-store.js';
import { noteHeads } from './heads.js';
import { entryOf } from './lane.js';
import { admitPlain, digestOf } from './plain.js';
import { reportDeadLetter } from './report.js';
import type { Scheduler } from './scheduler.js';

interface Message<Kind extends Envelope = Envelope> {
  delivery: Delivery;
  envelope: Kind;
}

/** Reads messages from the broker, and hands ordered events to the scheduler. */
export class Intake {
  /** Messages that need a write before they can go on. */
  private readonly pending: Message[] = [];
  /** Keys with a message in `pending`: their later events stay behind it. */
  private readonly newKeys = new Set<string>();
  private readonly loop: Loop;

  constructor(
    private readonly context: Context,
    private readonly scheduler: Scheduler,
  ) {
    const { clock, logger, pollInterval: interval } = context;
    this.loop = startLoop({ name: 'consumer', run: () => this.store(), interval, clock, logger });
  }

  get waiting(): number {
    return this.pending.length;
  }

  receive(deliveries: Delivery[]): void {
    const now = this.context.clock.now();
    this.context.counts.received += deliveries.length;
    for (const delivery of deliveries) {
      const envelope = parseEnvelope(delivery);
      if (envelope.kind === 'event') {
        if (envelope.sequence === 1) this.newKeys.add(envelope.key);
        if (!this.newKeys.has(envelope.key)) {
          this.admit({ delivery, envelope }, now);
          continue;
        }
      }
      // During an outage the same messages keep coming. One that is ignored will come again.
      if (this.pending.length < 2 * this.context.prefetch)
        this.pending.push({ delivery, envelope });
    }
    if (this.pending.length > 0) this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private admit(message: Message<OrderedEnvelope>, now: number): void {
    const { key, sequence, id, previousId = null, time, text } = message.envelope;
    const lane = this.scheduler.lane(key);
    const event = { sequence, id, previousId, time: time ? Date.parse(time) : 0, text };
    if (!lane.add(entryOf(lane, event, now, message))) {
      this.context.counts.duplicates++;
    } else if (message.delivery.redelivered) {
      lane.tried(sequence);
      lane.suspect(sequence);
      lane.doubted ||= !lane.engaged;
    }
    this.scheduler.route(lane);
  }

  /** Every write here can be repeated, so a pass that fails is simply made again. */
  private async store(): Promise<void> {
    const { context, scheduler } = this;
    const { db, groupId, counts } = context;
    const messages = this.pending.slice();
    if (messages.length === 0) return;
    const all = <Kind extends Envelope['kind']>(kind: Kind): Extract<Envelope, { kind: Kind }>[] =>
      messages.map(({ envelope }) => envelope).filter((envelope) => envelope.kind === kind) as [];

    await createCursors(db, groupId, [...this.newKeys]);
    const letters = all('malformed').map(({ reason, text }) => ({
      cause: 'malformed' as const,
      reason,
      text,
      digest: digestOf(text),
    }));
    await addDeadLetters(db, groupId, letters);
    const behind = await noteHeads(
      db,
      groupId,
      all('heads').flatMap(({ heads }) => heads),
    );
    const plain = all('plain');
    const options = { ...READ_COMMITTED, idleTimeout: context.handlerTimeout };
    const queued =
      plain.length === 0
        ? []
        : await db.transaction((tx) => admitPlain(tx, groupId, plain), options);

    counts.duplicates += plain.length - queued.length;
    context.pulse.finished ||= plain.length > queued.length;
    for (const letter of letters) reportDeadLetter(context, letter);
    const now = context.clock.now();
    for (const { delivery, envelope } of this.pending.splice(0, messages.length)) {
      if (envelope.kind === 'event') this.admit({ delivery, envelope }, now);
      else settle(context, delivery, 'ack');
    }
    this.newKeys.clear();
    for (const { envelope } of this.pending) {
      if (envelope.kind === 'event') this.newKeys.add(envelope.key);
    }
    for (const key of [...behind, ...queued]) scheduler.revisit(key);
  }
}
