import { createHash } from 'node:crypto';
import { type Loop, startLoop } from '../../../background/loop.js';
import type { Duration } from '../../../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../../../core/environment.js';
import { orFalse, positiveDuration, readOptions, withDefault } from '../../../core/options.js';
import { transientFailureOf } from '../../../database/errors.js';
import { databaseRule } from '../../../database/rule.js';
import type { Database } from '../../../database/types.js';
import type { Broker, Subscription } from '../broker.js';
import { createBroker, Link } from '../driver.js';
import type { Inbox } from '../inbox.js';
import { postgresBrokerSchema } from './schema.js';
import { BrokerStore } from './store.js';

/** What `postgresBroker` takes. */
export interface PostgresBrokerOptions extends EnvironmentOptions {
  /** How long messages are kept, acknowledged or not, or `false` for ever. Default: `'7d'`. */
  retention?: Duration | false | undefined;
  /** How often to look for messages, in case a notification was lost. Default: `'100ms'`. */
  pollInterval?: Duration | undefined;
}

const PRUNE_BATCH = 5000;
const PRUNE_INTERVAL = 60_000;

const rules = {
  retention: withDefault(orFalse(positiveDuration), '7d'),
  pollInterval: withDefault(positiveDuration, '100ms'),
  ...environmentRules,
};

/** A broker made of tables in `db`, so that no other server is needed. Closing it leaves `db` open. */
export function postgresBroker(db: Database, options?: PostgresBrokerOptions): Broker {
  const store = new BrokerStore(databaseRule(db, "postgresBroker's first argument"));
  const { retention, pollInterval, clock, logger } = readOptions('postgresBroker', options, rules);
  const link = new Link('postgres', { clock, logger });
  let pruning: Loop | undefined;

  async function use<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      await db.ensure(postgresBrokerSchema);
      const result = await work();
      link.up();
      return result;
    } catch (error) {
      if (transientFailureOf(error) === 'outage') link.down(error);
      throw error;
    }
  }

  async function publish(stream: string, bodies: string[]): Promise<void> {
    // Whoever adds messages prunes them.
    if (retention !== false) {
      pruning ??= startLoop({
        name: 'broker retention',
        run: async () => (await use(() => store.prune(retention, PRUNE_BATCH))) === PRUNE_BATCH,
        interval: Math.min(retention, PRUNE_INTERVAL),
        keepAlive: false,
        clock,
        logger,
      });
    }
    await use(() => store.store(stream, bodies));
    db.notify(channelOf(stream));
  }

  async function subscribe(inbox: Inbox): Promise<Subscription> {
    const { stream, group, ackTimeout } = inbox.options;
    const channel = channelOf(stream);
    let groupId: number | undefined = await use(() => store.join(stream, group));
    let settled = { acked: [] as string[], released: [] as string[] };

    async function flush(): Promise<void> {
      const [acked, released] = [settled.acked.splice(0), settled.released.splice(0)];
      if (acked.length + released.length === 0) return;
      await store.settle(acked, released);
      if (released.length > 0) db.notify(channel);
    }

    async function exchange(): Promise<boolean> {
      if (groupId === undefined) {
        groupId = await store.join(stream, group);
        // After a restore from a backup, the ids in hand may belong to other messages.
        settled = { acked: [], released: [] };
      }
      await flush();
      if (inbox.room === 0) return false;
      const claimed = await store.claim(groupId, inbox.room, ackTimeout);
      const lists = settled;
      for (const { id, body, redelivered } of claimed) {
        inbox.add({ body, redelivered }, (settlement) => {
          if (settlement !== 'expired') lists[settlement].push(id);
        });
      }
      return claimed.length > 0;
    }

    const loop = startLoop({
      name: `subscription to ${stream}`,
      run: () => use(exchange),
      onError: () => {
        groupId = undefined;
      },
      interval: pollInterval,
      clock,
      logger,
    });
    inbox.onRoom = () => loop.wake();
    const stopListening = db.listen(channel, () => loop.wake());
    return {
      async close() {
        stopListening();
        await loop.stop();
        // What cannot be settled now is delivered again when it times out.
        await flush().catch(() => undefined);
      },
    };
  }

  return createBroker(link, {
    publish: (stream, messages) =>
      publish(
        stream,
        messages.map((message) => message.body),
      ),
    subscribe,
    backlog: (stream, group) => use(() => store.backlog(stream, group)),
    hasBeginning: async (stream) => !(await use(() => store.wasPruned(stream))),
    close: async () => pruning?.stop(),
  });
}

/** A stream's name may be longer than a channel's. */
function channelOf(stream: string): string {
  return `trysail_broker_${createHash('sha256').update(stream).digest('hex').slice(0, 16)}`;
}
