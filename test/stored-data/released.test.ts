import type { Database } from 'trysail/database';
import {
  listBlockedKeys,
  listDeadLetters,
  listGroups,
  outboxStatus,
  retryDeadLetters,
} from 'trysail/events';
import { type RedisStore, redisStore } from 'trysail/redis';
import { listSagas, retrySaga, startSagas } from 'trysail/sagas';
import { describe, expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { useRedis } from '../limits/support/redis.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';
import { migrationDigests, readFixtures } from './fixture.js';
import * as shop from './shop.js';

const DAY = 86_400_000;

async function listsBy(db: Database, table: string, key: string, value: string): Promise<object> {
  const { rows } = await db.query(
    `select ${key} as key, array_agg(${value} order by number) as list from ${table} group by 1`,
  );
  return Object.fromEntries(rows.map((row) => [row.key, row.list]));
}

async function expectKeysHonoured(store: Database | RedisStore): Promise<void> {
  const runs: string[] = [];
  const payments = await shop.servePayments(store, (key) => runs.push(key) && 201);
  onTestFinished(payments.close);
  expect(await payments.pay('answered')).toMatchObject({
    status: 201,
    headers: { 'idempotent-replayed': 'true' },
    body: { receipt: 'answered ✓' },
  });
  expect((await payments.pay('answered', 71)).status).toBe(422);
  expect((await payments.pay('doubtful')).body).toMatchObject({
    code: 'IDEMPOTENCY_OUTCOME_UNKNOWN',
  });
  await payments.pay('new');
  expect(runs).toEqual(['new']);
}

describe.each(readFixtures())('what version $version left', (fixture) => {
  it('was made by migrations whose text has not changed since', () => {
    const current = migrationDigests();
    for (const [feature, released] of Object.entries(fixture.migrations)) {
      const advice = `A released ${feature} migration was changed. Put it back, and add another.`;
      expect(current[feature]?.slice(0, released.length), advice).toEqual(released);
    }
  });

  describeWith('postgres', 'in PostgreSQL', () => {
    const postgres = usePostgres();
    async function load(): Promise<Database> {
      const url = await postgres.createDatabase();
      await queryOnce(url, fixture.dump);
      return postgres.open({ url });
    }

    it('has its events handled once each, in order', async () => {
      const db = await load();
      const broker = shop.openBroker(db);
      onTestFinished(() => broker.close());
      expect(await outboxStatus(db)).toMatchObject([{ unsent: 1 }]);
      expect(await listGroups(db)).toContainEqual(
        expect.objectContaining({ ...shop.LEDGER, parked: 3, deadLetters: 2 }),
      );
      expect((await listBlockedKeys(db, shop.LEDGER)).items).toMatchObject([
        { key: 'blocked', error: 'The account is frozen.' },
      ]);

      const relay = await shop.openRelay(db, broker);
      const ledger = await shop.startLedger(db, broker);
      const balances = await shop.startBalances(db, broker);
      for (const started of [relay, ledger, balances]) onTestFinished(() => started.stop());
      await broker.publish(fixture.messages);
      await db.transaction((tx) =>
        shop.accounts.publish(tx, { key: 'steady', type: 'deposited', data: { amount: 6 } }),
      );
      const { items } = await listDeadLetters(db, shop.LEDGER);
      await retryDeadLetters(db, {
        ...shop.LEDGER,
        id: items.find(({ key }) => key === 'skipped')!.id,
      });

      const entries = {
        steady: [1, 2, 3, 4, 5, 6],
        parked: [1, 2],
        blocked: [1, 2],
        skipped: [2, 1],
        plain: [1],
      };
      await expect.poll(() => listsBy(db, 'entry', 'account', 'amount')).toEqual(entries);
      await ledger.idle();
      expect(await listsBy(db, 'entry', 'account', 'amount')).toEqual(entries);
      await expect
        .poll(async () => Object.fromEntries(await balances.getMany(Object.keys(entries))))
        .toEqual({ steady: 21, parked: 3, blocked: 3, skipped: 3, plain: 1 });
      // What is left in each group is the message that was never an event.
      const clear = { parked: 0, blockedKeys: 0, deadLetters: 1 };
      await expect.poll(() => listGroups(db)).toMatchObject([clear, clear]);
    });

    it('has its sagas run to their ends, with no effect repeated', async () => {
      const db = await load();
      const statuses = async () =>
        Object.fromEntries((await listSagas(db)).items.map(({ id, status }) => [id, status]));
      expect(await statuses()).toMatchObject({
        sleeping: 'waiting',
        waiting: 'waiting',
        compensating: 'compensating',
        stuck: 'stuck',
      });

      const shift = Date.parse(fixture.madeAt) + DAY - Date.now();
      const clock = { ...systemClock, wallTime: () => Date.now() + shift };
      const order = shop.defineOrder(db);
      const sagas = await startSagas({
        db,
        sagas: [order],
        clock,
        retention: false,
        logger: shop.logger,
      });
      onTestFinished(() => sagas.stop());
      await sagas.signal('waiting', 'approved', 'a manager');
      await retrySaga(db, 'stuck');

      const completed = [
        'completed',
        'unstarted',
        'interrupted',
        'between',
        'sleeping',
        'waiting',
        'signalled',
      ];
      const bySaga = (ifCompleted: unknown, ifCompensated: unknown) => ({
        ...Object.fromEntries(completed.map((id) => [id, ifCompleted])),
        compensating: ifCompensated,
        stuck: ifCompensated,
      });
      await expect.poll(statuses).toEqual(bySaga('completed', 'compensated'));
      expect(await listsBy(db, 'effect', 'saga', 'what')).toEqual(
        bySaga(['reserved', 'charged'], ['reserved', 'released']),
      );
      expect(await sagas.handle(order, 'signalled').result()).toEqual({
        hold: 'reserved',
        approver: 'the owner',
      });
      expect((await sagas.start(order, { id: 'completed', input: 'completed' })).created).toBe(
        false,
      );
    });

    it('has its idempotency keys honoured', async () => expectKeysHonoured(await load()));
  });

  describeWith('redis', 'in Redis', () => {
    const redis = useRedis('single');
    async function load(): Promise<RedisStore> {
      const client = redis.connect();
      await client.flushall();
      for (const [key, value] of Object.entries(fixture.redis)) {
        await (typeof value === 'string'
          ? client.set(key, Buffer.from(value, 'base64'))
          : client.hset(key, value));
      }
      return redisStore(client);
    }

    it('has its idempotency keys honoured', async () => expectKeysHonoured(await load()));

    it('has its permits counted and its cache served', async () => {
      const { quota, prices } = shop.sharedPolicies(await load());
      expect(await quota.run(() => prices.run(() => 99, { cacheKey: 'tea' }))).toBe(3);
      await expect(quota.run(() => {})).rejects.toMatchObject({ code: 'RATE_LIMITED' });
    });
  });
});
