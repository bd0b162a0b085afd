// Makes the fixture of the version in package.json: npx tsx test/stored-data/make.ts
// Run it once for each release. A released version's fixture is never made again.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Refusal } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import {
  type Broker,
  inspectKey,
  type OutgoingMessage,
  replayEvents,
  SkipEvent,
} from 'trysail/events';
import { redisStore } from 'trysail/redis';
import { getSaga, startSagas } from 'trysail/sagas';
import { schemasOf } from '../../src/admin/features.js';
import { startPostgres } from '../support/postgres.js';
import { programPath } from '../support/programs.js';
import { startRedis } from '../support/redis.js';
import { FIXTURES, migrationDigests, type RedisValue, type Remains } from './fixture.js';
import * as shop from './shop.js';

/** Leases and retries run on the servers' clocks, so they are dated back to be over on any machine. */
const LONG_AGO = '2020-01-01T00:00:00Z';
const DATE_BACK = `
  update trysail.cursors set due_at = '${LONG_AGO}' where due_at is not null;
  update trysail.broker_deliveries set due_at = '${LONG_AGO}';
  update trysail.outbox_relay set expires_at = '${LONG_AGO}';
  update trysail.sagas set lease_until = '${LONG_AGO}' where lease_until is not null;
  update trysail.idempotency_keys set lease_until = '${LONG_AGO}'`;

async function until(condition: () => unknown): Promise<void> {
  for (let looks = 0; !(await condition()); looks++) {
    if (looks === 1000) throw new Error(`This never came true: ${String(condition)}`);
    await pause(20);
  }
}

async function leaveEvents(db: Database): Promise<OutgoingMessage[]> {
  const broker = shop.openBroker(db);
  const inFlight: OutgoingMessage[] = [];
  const slowBroker: Broker = { ...broker, publish: async (sent) => void inFlight.push(...sent) };
  const deposit = (key: string, ...amounts: number[]) =>
    db.transaction(async (tx) => {
      for (const amount of amounts)
        await shop.accounts.publish(tx, { key, type: 'deposited', data: { amount } });
    });
  async function relayTo(destination: Broker, isDone = () => true): Promise<void> {
    const relay = await shop.openRelay(db, destination);
    await relay.idle();
    await until(isDone);
    await relay.stop();
  }

  const ledger = await shop.startLedger(db, broker, (key, amount) => {
    if (key === 'blocked') throw new Error('The account is frozen.');
    if (key === 'skipped' && amount === 1) throw new SkipEvent('It needs a second look.');
  });
  const balances = await shop.startBalances(db, broker);
  await deposit('parked', 1);
  await relayTo(slowBroker, () => inFlight.some(({ body }) => body.includes('heads/')));
  await deposit('parked', 2);
  for (const key of ['steady', 'blocked', 'skipped']) await deposit(key, 1, 2);
  await relayTo(broker);
  const plain = {
    specversion: '1.0',
    id: '1',
    source: '/till',
    type: 'deposited',
    subject: 'plain',
    data: { amount: 1 },
  };
  const foreign = [JSON.stringify(plain), 'not an event'].map((body, index) => ({
    stream: 'accounts',
    id: `${index}`,
    body,
  }));
  await broker.publish(foreign);
  await until(async () => (await inspectKey(db, { ...shop.LEDGER, key: 'blocked' }))?.blocked);
  for (const member of [ledger.idle(), balances.ready()]) await member;
  await Promise.all([ledger.stop(), balances.stop()]);

  // One event waits in the broker's tables, one is on its way among duplicates, and one is unsent.
  await deposit('steady', 3);
  await relayTo(broker);
  await deposit('steady', 4);
  await replayEvents(db, { stream: 'accounts', key: 'steady' });
  await relayTo(slowBroker);
  await deposit('steady', 5);
  await broker.close();
  return [...inFlight, ...foreign];
}

/** Returns what stops the worker that is still in the middle of a step. */
async function leaveSagas(db: Database): Promise<() => Promise<void>> {
  const held = new Map<string, () => void>();
  const order = shop.defineOrder(db, (id, what) => {
    if (what === 'released')
      throw id === 'stuck' ? new Refusal('No such hold.') : new Error('The reply was lost.');
    if (id === 'between' || id === 'interrupted')
      return new Promise<void>((go) => held.set(id, go));
    return undefined;
  });
  const options = { db, sagas: [order], logger: shop.logger, lease: '1h' } as const;
  const statuses = {
    completed: 'completed',
    sleeping: 'waiting',
    waiting: 'waiting',
    signalled: 'waiting',
    stuck: 'stuck',
  };
  const crashing = await startSagas({ ...options, concurrency: 1, stopTimeout: 0 });
  await crashing.start(order, { id: 'interrupted', input: 'interrupted' });
  await until(() => held.has('interrupted'));

  const sagas = await startSagas(options);
  for (const id of [...Object.keys(statuses), 'compensating', 'between'])
    await sagas.start(order, { id, input: id });
  for (const [id, status] of Object.entries(statuses))
    await until(async () => (await getSaga(db, id))?.status === status);
  await until(async () => held.has('between') && (await getSaga(db, 'compensating'))?.wakeAt);
  const stopped = sagas.stop();
  held.get('between')?.();
  await stopped;

  const starter = await startSagas({ ...options, concurrency: 0 });
  await starter.start(order, { id: 'unstarted', input: 'unstarted' });
  await starter.signal('signalled', 'approved', 'the owner');
  await starter.stop();
  return () => crashing.stop();
}

async function leaveKeys(db: Database, redis: Redis): Promise<Remains['redis']> {
  const shared = redisStore(redis);
  for (const store of [db, shared]) {
    const payments = await shop.servePayments(store, (key) => (key === 'answered' ? 201 : 500));
    for (const key of ['answered', 'doubtful']) await payments.pay(key);
    payments.close();
  }
  const { quota, prices } = shop.sharedPolicies(shared);
  for (const cacheKey of ['tea', 'jam']) await quota.run(() => prices.run(() => 3, { cacheKey }));
  await until(async () => (await shared.readEntry('prices', 'jam')).found);

  const values: Record<string, RedisValue> = {};
  for (const key of (await redis.keys('*')).sort()) {
    if ((await redis.type(key)) === 'hash') values[key] = await redis.hgetall(key);
    else values[key] = withLeaseOver((await redis.getBuffer(key)) as Buffer).toString('base64');
  }
  return values;
}

function withLeaseOver(value: Buffer): Buffer {
  return Buffer.from(
    value.toString('latin1').replace(/^\d{13} /, `${Date.parse(LONG_AGO)} `),
    'latin1',
  );
}

/** Plain SQL: none of psql's own commands, and no setting that only a later server has. */
function dump(url: string): string {
  const program = join(dirname(realpathSync(programPath('postgres'))), 'pg_dump');
  const sql = execFileSync(program, [
    '--column-inserts',
    '--no-owner',
    '--no-privileges',
    url,
  ]).toString();
  return `${sql
    .replace(/^(--|\\(un)?restrict|SET transaction_timeout).*\n/gm, '')
    .replace(/\n{3,}/g, '\n\n')
    .trim()}\n`;
}

const [postgres, redisServer] = await Promise.all([startPostgres(), startRedis()]);
const redis = new Redis(redisServer.url);
try {
  const db = await openDatabase(postgres.url, { logger: shop.logger });
  for (const schema of schemasOf()) await db.ensure(schema);
  await db.query(shop.CREATE_TABLES);
  const remains: Remains = {
    madeAt: new Date().toISOString(),
    migrations: migrationDigests(),
    messages: await leaveEvents(db),
    redis: await leaveKeys(db, redis),
  };
  const stopWorker = await leaveSagas(db);
  await db.query(DATE_BACK);

  const { version } = JSON.parse(
    readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
  );
  const directory = new URL(`${version}/`, FIXTURES);
  mkdirSync(directory, { recursive: true });
  writeFileSync(new URL('database.sql', directory), dump(postgres.url));
  writeFileSync(new URL('remains.json', directory), `${JSON.stringify(remains, null, 2)}\n`);
  await stopWorker();
  await db.close();
} finally {
  redis.disconnect();
  await Promise.all([postgres.stop(), redisServer.stop()]);
}
