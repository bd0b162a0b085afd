import { shaped } from '../../core/options.js';
import { columns } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Subscription } from '../brokers/broker.js';
import { settle } from './acks.js';
import type { Context } from './context.js';
import { DueKeys } from './due-keys.js';
import { Intake } from './intake.js';
import type { Entry } from './lane.js';
import { Scheduler } from './scheduler.js';
import { parkEntries } from './sort.js';

/** How long an event may wait behind others of its key while the broker could be sending other keys. */
const LONGEST_WAIT = 2000;

const subscriptionRule = shaped<Subscription>('a subscription', 'close');

const giveUp = statement(`
  update trysail.cursors set state = 'ready', due_at = now(),
    tried_through = greatest(tried_through, ($4::bigint[])[array_position($2::text[], key)])
  where ctid = any (array(
    select mine.ctid from unnest($2::text[], $3::bigint[]) as owned (key, sequence),
    lateral (
      select ctid from trysail.cursors
      where group_id = $1::integer and key = owned.key
        and sequence = owned.sequence and state = 'queued'
      for update skip locked
    ) mine
  ))`);

/** One instance's work for its group, from subscribing until it is paused or stopped. */
export class Member {
  readonly scheduler: Scheduler;
  readonly dueKeys: DueKeys;
  private readonly intake: Intake;
  private subscription: Subscription | undefined;

  private constructor(
    private readonly context: Context,
    onDue: (delay: number) => void,
  ) {
    this.scheduler = new Scheduler(context, onDue);
    this.dueKeys = new DueKeys(context);
    this.intake = new Intake(context, this.scheduler);
  }

  /** `onDue` is told when `sweep` should next be called, if that is before the next poll. */
  static async join(context: Context, onDue: (delay: number) => void): Promise<Member> {
    const member = new Member(context, onDue);
    try {
      const subscription = await context.broker.subscribe({
        stream: context.stream.name,
        group: context.group,
        prefetch: context.prefetch,
        ackTimeout: context.handlerTimeout,
        onMessages: (deliveries) => member.intake.receive(deliveries),
      });
      member.subscription = subscriptionRule(subscription, 'The answer of Broker.subscribe');
    } catch (error) {
      await member.leave();
      throw error;
    }
    return member;
  }

  /** Whether it has nothing in hand. */
  get empty(): boolean {
    return this.intake.waiting === 0 && this.scheduler.lanes.size === 0;
  }

  get waiting(): number {
    return this.intake.waiting + this.scheduler.waiting;
  }

  /** Takes up keys that are due or were left by others. Returns the wait until more may be. */
  async sweep(): Promise<number> {
    const { scheduler, context } = this;
    await this.spill();
    const { lanes } = scheduler;
    const room = Math.min(scheduler.room, 2 * context.prefetch - lanes.size);
    if (room <= 0) return 50;
    // Keys that are already in hand may be among those found, and must not crowd out the rest.
    const found = await this.dueKeys.find(lanes.size + room);
    const fresh = found.keys.filter((key) => !lanes.has(key));
    const known = found.keys.filter((key) => lanes.has(key));
    for (const key of [...known, ...fresh.slice(0, room)]) scheduler.revisit(key);
    return fresh.length >= room ? 10 : (found.next ?? Infinity);
  }

  /** Finishes what is running, and hands back the rest to the broker and the other instances. */
  async leave(): Promise<void> {
    const { context, scheduler } = this;
    await Promise.all([this.intake.stop(), scheduler.stop()]);
    await this.subscription?.close();
    const owned = [...scheduler.lanes.values()].filter((lane) => lane.ownedAt !== undefined);
    if (owned.length === 0) return;
    const values = columns(owned, 'key', 'ownedAt', 'triedThrough');
    await context.db.query(giveUp, [context.groupId, ...values]).catch((err: unknown) => {
      context.log(
        'warn',
        { err },
        'Keys could not be handed back: they move after handlerTimeout.',
      );
    });
  }

  /** Parks events that are stuck behind a slow one, as they would fill the broker's window. */
  private async spill(): Promise<void> {
    const { scheduler, context } = this;
    if (!scheduler.hungry) return;
    const before = context.clock.now() - Math.min(LONGEST_WAIT, context.handlerTimeout / 4);
    const isHeld = (entry: Entry, index: number): boolean =>
      index > 0 && !entry.taken && entry.deliveries.length > 0;
    const spilled: Entry[] = [];
    for (const lane of scheduler.lanes.values()) {
      const from = lane.entries.findIndex(isHeld);
      if (from < 0 || scheduler.lookout.has(lane)) continue;
      if ((lane.entries[from] as Entry).arrivedAt > before) continue;
      spilled.push(...lane.entries.filter(isHeld));
      lane.entries = lane.entries.filter((entry, index) => !isHeld(entry, index));
    }
    try {
      await parkEntries(context, spilled);
    } catch (error) {
      for (const delivery of spilled.flatMap(({ deliveries }) => deliveries)) {
        settle(context, delivery, 'release');
      }
      throw error;
    }
    for (const { key } of spilled) scheduler.revisit(key);
  }
}
