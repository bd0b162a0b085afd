import { setTimeout as pause } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { markingIdleTimeout } from '../../src/database/begin.js';
import type { Transaction } from '../../src/database/index.js';
import { claim } from '../../src/events/consume/store/claims.js';
import { createCursors } from '../../src/events/consume/store/cursors.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { describeWith } from '../support/describe-with.js';
import { startPgbouncer } from '../support/pgbouncer.js';
import { usePostgres } from '../support/use-postgres.js';
import { INSERT, record, valuesOf } from './bank.js';
import { createGate, createWorld, stopAfterTest, upTo } from './world.js';

// With one attempt, any failure that was charged to an event would block its key.
describeWith('postgres', 'faults that are no event’s own', () => {
  const pg = usePostgres({ settings: { deadlock_timeout: '200ms' } });

  test.each([1, 10])(
    'looks again when a COMMIT lands after its reply was lost (batch %i)',
    async (batch) => {
      const url = await pg.createDatabase();
      const world = await createWorld(await pg.open({ url }));
      const proxy = stopAfterTest(await startFaultProxy({ target: url }));
      const db = await pg.open({ url: proxy.url });
      let runs = 0;
      const deposited: typeof record = async (event, tx) => {
        await record(event, tx);
        if (++runs === 1) proxy.loseReply({ to: /commit\0/, deliverAfter: 300 });
      };
      const ledger = await world.start({ db, batch, attempts: 1, handlers: { deposited } });
      await world.send(...world.producer.events('alice', [70, 40]));
      await ledger.idle();
      expect(db.stats().unknownCommits).toBe(1);
      expect(await world.applied()).toEqual({ alice: [70, 40] });
      expect(ledger.stats().failed).toBe(0);
    },
  );

  test('a claim that lands outside its transaction moves no cursor', async () => {
    const world = await createWorld(await pg.open());
    await (await world.start()).stop();
    const claimant = { groupId: 1, lease: markingIdleTimeout(10_000) };
    const first = { key: '1', sequence: 1, id: 'a', previousId: null, time: 1, text: '' };
    const run = (tx: unknown) =>
      claim(tx as Transaction, claimant, { events: [first], hold: null });
    await createCursors(world.db, 1, ['1']);
    expect(await run(world.db)).toHaveLength(0);
    expect(await world.db.transaction(run, { idleTimeout: claimant.lease })).toHaveLength(1);
  });

  test('rides out a crash of the database', async () => {
    const world = await createWorld(await pg.open());
    const gate = createGate();
    const deposited: typeof record = async (event, tx) => {
      await record(event, tx);
      if (event.sequence === 10) await gate.pass();
    };
    const ledger = await world.start({ attempts: 1, handlers: { deposited } });
    await world.send(...['a', 'b'].flatMap((key) => world.producer.events(key, upTo(20))));
    await gate.reached;
    await pg.server.kill();
    await world.send(world.producer.event('c', 1));
    gate.open();
    await expect.poll(() => ledger.stats().rollbacks).toBeGreaterThan(0);
    await pg.server.start();
    await ledger.idle();
    expect(await world.applied()).toEqual({ a: upTo(20), b: upTo(20), c: [1] });
    expect(ledger.stats().failed).toBe(0);
  });

  test.each([1, 50])("survives deadlocks on users' rows (batch %i)", async (batch) => {
    const world = await createWorld(await pg.open());
    await world.db.query('create table total as select id, 0 as n from generate_series(0, 1) id');
    const both = createGate();
    const holders = new Set<number>();
    const deposited: typeof record = async (event, tx) => {
      const own = Number(event.key);
      await tx.query('update total set n = n + 1 where id = $1', [own]);
      if (holders.add(own).size === 2) both.open();
      await both.pass();
      const other = event.sequence === 1 ? 1 - own : own;
      await tx.query('update total set n = n + 1 where id = $1', [other]);
    };
    const ledger = await world.start({ batch, attempts: 1, handlers: { deposited } });
    await world.send(...['0', '1'].flatMap((key) => world.producer.events(key, upTo(50))));
    await ledger.idle();
    expect((await world.db.query('select n from total')).rows).toEqual([{ n: 100 }, { n: 100 }]);
    expect(ledger.stats().rollbacks).toBeGreaterThan(0);
    expect(ledger.stats().failed).toBe(0);
  });

  test('spends no attempt on a serialization failure', async () => {
    const world = await createWorld(await pg.open());
    let runs = 0;
    const deposited: typeof record = async (event, tx) => {
      await record(event, tx);
      if (++runs < 4) await tx.query('do $$ begin raise serialization_failure; end $$');
    };
    const ledger = await world.start({ attempts: 1, handlers: { deposited } });
    await world.send(world.producer.event('alice', 70));
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: [70] });
    expect(ledger.stats()).toMatchObject({ failed: 0, rollbacks: 3 });
  });

  test('shrinks a batch whose handlers together would outlast the timeout', async () => {
    const world = await createWorld(await pg.open());
    const deposited: typeof record = (event, tx) => pause(40).then(() => record(event, tx));
    const options = { batch: 250, attempts: 1, handlerTimeout: 2000, handlers: { deposited } };
    const ledger = await world.start(options);
    await world.send(...world.producer.events('alice', upTo(60)));
    await ledger.idle();
    expect(await world.applied()).toEqual({ alice: upTo(60) });
    expect(ledger.stats().failed).toBe(0);
  });

  test('grows a batch to 250 in one transaction, with no savepoints to overflow the cache', async () => {
    const world = await createWorld(await pg.open());
    const deposited: typeof record = (event, tx) => tx.queue(INSERT, valuesOf(event));
    // On a clock that stands still, handlers take no time, however busy the machine is.
    const ledger = await world.start({ batch: 250, clock: manualClock(), handlers: { deposited } });
    await world.send(...world.producer.events('alice', upTo(2000)));
    await ledger.idle();
    // A row written under a savepoint has that savepoint's own id in xmin.
    const sizes = 'select count(*)::integer as n from entry group by xmin order by min(amount)';
    const { rows } = await world.db.query<{ n: number }>(sizes);
    expect([rows[0]?.n, Math.max(...rows.map(({ n }) => n))]).toEqual([8, 250]);
  });
});

describeWith(['postgres', 'pgbouncer'], 'behind a transaction pooler', () => {
  const pg = usePostgres();

  test.each([1, 25])(
    'handles parked and direct events by polling alone (batch %i)',
    async (batch) => {
      const pooler = await startPgbouncer(await pg.createDatabase());
      onTestFinished(() => pooler.stop());
      const world = await createWorld(await pg.open({ url: pooler.url }));
      const ledger = await world.start({ batch, prefetch: 10 });
      const keys = upTo(5).map(String);
      await world.send(...keys.flatMap((key) => world.producer.events(key, upTo(30)).reverse()));
      await ledger.idle();
      expect(await world.applied()).toEqual(Object.fromEntries(keys.map((key) => [key, upTo(30)])));
      expect(world.logged).toEqual([]);
    },
  );
});
