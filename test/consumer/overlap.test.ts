import { expect, test } from 'vitest';
import type { Database } from '../../src/database/index.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { sessions } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { collect, createGate, createWorld, stopAfterTest, upTo } from './world.js';

/** Runs `action` during the COMMIT of each entry. */
const atCommit = (db: Database, action: string) =>
  db.query(`
    create function at_commit() returns trigger language plpgsql as $$ begin ${action}; return null; end $$;
    create constraint trigger at_commit after insert on entry
      initially deferred for each row execute function at_commit()`);

describeWith('postgres', 'an event that begins behind the last COMMIT', () => {
  const pg = usePostgres();

  test('runs each handler only after the one before has committed', async () => {
    const world = await createWorld(await pg.open());
    await world.send(...world.producer.events('alice', upTo(20)));
    const steps: string[] = [];
    const ledger = await world.start({
      handlers: {
        async deposited(event, tx) {
          steps.push(`run ${event.sequence}`);
          await record(event, tx);
          tx.afterCommit(() => steps.push(`committed ${event.sequence}`));
        },
      },
    });
    await ledger.idle();
    expect(steps).toEqual(upTo(20).flatMap((n) => [`run ${n}`, `committed ${n}`]));
  });

  test.each([1, 2, 4])(
    'charges a refused COMMIT to its own event alone (batch %i)',
    async (batch) => {
      const world = await createWorld(await pg.open());
      await atCommit(world.db, `if new.amount = 3 then raise 'Not three.'; end if`);
      const ledger = await world.start({ batch, attempts: 2 });
      const [failed, blocked] = [collect(ledger, 'failed'), collect(ledger, 'blocked')];
      await world.send(...world.producer.events('alice', upTo(12)));
      await expect.poll(() => blocked).toMatchObject([{ sequence: 3 }]);
      expect(failed.map(({ sequence }) => sequence)).toEqual([3, 3]);
      expect(await world.applied()).toEqual({ alice: [1, 2] });
    },
  );

  test('applies each event once when the connection is lost between two', async () => {
    const url = await pg.createDatabase();
    const world = await createWorld(await pg.open({ url }));
    const proxy = stopAfterTest(await startFaultProxy({ target: url }));
    const deposited: typeof record = async (event, tx) => {
      await record(event, tx);
      if (event.sequence % 3 === 0) proxy.loseReply({ to: /commit\0.*begin/s });
    };
    const db = await pg.open({ url: proxy.url });
    const ledger = await world.start({ db, attempts: 1, handlers: { deposited } });
    await world.send(...world.producer.events('alice', upTo(5)));
    await ledger.idle();
    expect([proxy.stats().repliesLost, ledger.stats().failed]).toEqual([1, 0]);
    expect(await world.applied()).toEqual({ alice: upTo(5) });
  });

  test('does not count a slow COMMIT against the next handler', async () => {
    const url = await pg.createDatabase();
    const world = await createWorld(await pg.open({ url }));
    await atCommit(world.db, 'perform pg_advisory_xact_lock(1)');
    const gate = createGate();
    const holder = world.db.transaction(async (tx) => {
      await tx.query('select pg_advisory_xact_lock(1)');
      await gate.pass();
    });
    await gate.reached;
    const clock = manualClock();
    const db = await pg.open({ url, clock, connectTimeout: '1h' });
    const ledger = await world.start({ db, attempts: 1, handlerTimeout: '10s' });
    await world.send(...world.producer.events('alice', [70, 40]));
    await expect.poll(() => sessions(world.db, `wait_event = 'advisory'`)).toBe(1);
    await clock.advance('11s');
    gate.open();
    await Promise.all([holder, ledger.idle()]);
    expect(ledger.stats()).toMatchObject({ handled: 2, failed: 0, rollbacks: 0 });
  });

  test('starts no handler once it is stopped', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start();
    const stopped = new Promise((resolve) => ledger.on('handled', () => resolve(ledger.stop())));
    await world.send(...world.producer.events('alice', upTo(5)));
    await stopped;
    expect(await world.applied()).toEqual({ alice: [1] });
  });

  test('gives way to another key', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start({ concurrency: 1 });
    const handled = collect(ledger, 'handled');
    await world.send(...['a', 'b'].flatMap((key) => world.producer.events(key, upTo(3))));
    await ledger.idle();
    expect(handled.map(({ key }) => key).join('')).toBe('ababab');
  });

  test("is not charged with another key's refused COMMIT", async () => {
    const world = await createWorld(await pg.open());
    await atCommit(world.db, `if new.amount = 13 then raise 'Not thirteen.'; end if`);
    const ledger = await world.start({ concurrency: 1, attempts: 1 });
    const failed = collect(ledger, 'failed');
    const { producer } = world;
    await world.send(
      ...producer.events('a', [13]),
      ...producer.events('b', [1, 2]),
      ...producer.events('c', [1]),
    );
    await ledger.idle();
    expect(failed.map(({ key }) => key)).toEqual(['a']);
    expect(await world.applied()).toEqual({ b: [1, 2], c: [1] });
  });

  test("moves to another connection when another key's COMMIT hangs", async () => {
    const world = await createWorld(await pg.open());
    await atCommit(world.db, 'if new.amount = 13 then perform pg_advisory_xact_lock(1); end if');
    const [lock, slow] = [createGate(), createGate()];
    const holder = world.db.transaction(async (tx) => {
      await tx.query('select pg_advisory_xact_lock(1)');
      await lock.pass();
    });
    await lock.reached;
    const deposited: typeof record = async (event, tx) => {
      if (event.key === 'slow') await slow.pass();
      await record(event, tx);
    };
    const ledger = await world.start({ concurrency: 2, attempts: 1, handlers: { deposited } });
    const { producer } = world;
    // With 'slow' in the other place, 'behind' can only follow 'hung'.
    await world.send(...producer.events('slow', [1]));
    await slow.reached;
    await world.send(...producer.events('hung', [13]), ...producer.events('behind', [1, 2]));
    await expect.poll(() => sessions(world.db, `wait_event = 'advisory'`)).toBe(1);
    slow.open();
    await expect.poll(() => world.applied()).toEqual({ slow: [1], behind: [1, 2] });
    lock.open();
    await Promise.all([holder, ledger.idle()]);
    expect(await world.applied()).toEqual({ slow: [1], behind: [1, 2], hung: [13] });
    expect(ledger.stats()).toMatchObject({ handled: 4, failed: 0 });
  });

  test('gives way to others who wait for a connection', async () => {
    const world = await createWorld(await pg.open({ maxConnections: 3 }));
    const busy = createGate();
    const others = upTo(2).map(() => world.db.transaction(() => busy.pass()));
    let seen: ReturnType<typeof world.applied> | undefined;
    const deposited: typeof record = (event, tx) => {
      if (event.sequence === 2) seen = world.applied();
      return record(event, tx);
    };
    const ledger = await world.start({ handlers: { deposited } });
    await world.send(...world.producer.events('alice', upTo(5)));
    await ledger.idle();
    expect(await seen).toEqual({ alice: [1, 2] });
    busy.open();
    await Promise.all(others);
  });
});
