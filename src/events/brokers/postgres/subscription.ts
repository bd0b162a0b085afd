import { createHash } from 'node:crypto';
import { startLoop } from '../../../background/loop.js';
import type { Database } from '../../../database/types.js';
import type { Closable, Inbox } from '../driver.js';
import type { BrokerLink } from '../link.js';
import { newFloor, raiseFloor } from './floor.js';
import type { UseTables } from './pruner.js';
import type { BrokerStore } from './store.js';

/** What a subscription shares with its broker. */
interface Session {
  db: Database;
  store: BrokerStore;
  link: BrokerLink;
  pollInterval: number;
  use: UseTables;
}

/** A member of a group, in this process. */
export interface Member extends Closable {
  floor(): number;
}

/** Claims messages as the inbox has room, and writes its settlements in batches. */
export async function subscribe(session: Session, inbox: Inbox): Promise<Member> {
  const { db, store, link, use } = session;
  const { stream, group: name, ackTimeout } = inbox.options;
  const channel = channelOf(stream);

  async function join() {
    const group = await store.join(stream, name);
    const floor = newFloor(link.environment.clock);
    return { group, floor, settled: { acked: [] as string[], released: [] as string[] } };
  }

  let joined = await use(join);
  let failed = false;
  // These outlast a failure, unlike settlements: to extend the wrong message only delays it.
  const extended = new Set<string>();

  async function flush(): Promise<void> {
    const [acked, released] = [joined.settled.acked.splice(0), joined.settled.released.splice(0)];
    if (acked.length + released.length === 0) return;
    await store.settle(stream, acked, released);
    if (released.length > 0) db.notify(channel);
  }

  async function exchange(): Promise<boolean> {
    // After a restore from a backup, the ids in hand may belong to other messages.
    if (failed) joined = await join();
    failed = false;
    const { group, floor, settled } = joined;
    await flush();
    const ids = [...extended];
    extended.clear();
    if (ids.length > 0) await store.extend(ids, ackTimeout);
    const { time } = await raiseFloor(floor, store, group);
    if (inbox.room === 0) return false;
    const claimed = await store.claim(group, time, inbox);
    for (const { id, body, redelivered } of claimed) {
      inbox.add(
        { body, redelivered },
        (settlement) => {
          extended.delete(id);
          if (settlement !== 'expired') settled[settlement].push(id);
        },
        () => {
          extended.add(id);
          loop.wake();
        },
      );
    }
    return claimed.length > 0;
  }

  const loop = startLoop({
    name: `subscription to ${stream}`,
    run: () => use(exchange),
    onError: () => {
      failed = true;
    },
    interval: session.pollInterval,
    ...link.environment,
  });
  inbox.onChange = () => loop.wake();
  const stopListening = db.listen(channel, () => loop.wake());
  return {
    floor: () => (failed ? 0 : joined.floor.current.time),
    async close() {
      stopListening();
      await loop.stop();
      // What cannot be settled now is delivered again when it times out.
      await flush().catch(() => undefined);
    },
  };
}

/** A stream's name may be longer than a channel's. */
export function channelOf(stream: string): string {
  return `trysail_broker_${createHash('sha256').update(stream).digest('hex').slice(0, 16)}`;
}
