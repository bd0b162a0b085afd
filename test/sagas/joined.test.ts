import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import type { TransactionHandle } from 'trysail/database';
import { defineStream, postgresBroker, startConsumer, startRelay } from 'trysail/events';
import { barrier, barrierSchema, defineSaga, payload } from 'trysail/sagas';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { connectPrisma } from '../support/prisma.js';
import { usePostgres } from '../support/use-postgres.js';
import { quiet, startWorker } from './support.js';

type Transact = (work: (tx: TransactionHandle) => Promise<unknown>) => Promise<unknown>;

const orms: Record<string, (url: string) => Promise<Transact>> = {
  async Drizzle(url) {
    const orm = drizzle(url);
    onTestFinished(() => orm.$client.end());
    return (work) => orm.transaction(work);
  },
  async Knex(connection) {
    const orm = knex({ client: 'pg', connection });
    onTestFinished(() => orm.destroy());
    return (work) => orm.transaction(work);
  },
  async Prisma(url) {
    const orm = await connectPrisma(url);
    onTestFinished(() => orm.$disconnect());
    return (work) => orm.$transaction(work, { maxWait: 60_000, timeout: 60_000 });
  },
};

const greet = defineSaga(
  { name: 'greet', signals: { name: payload<string>() } },
  async (saga, greeting: string) => `${greeting} ${await saga.waitFor('name')}`,
);

describeWith('postgres', "sagas in other code's transactions", () => {
  const postgres = usePostgres();

  test.each(Object.entries(orms))(
    'start, signal, cancel and barrier work through %s',
    async (_, connect) => {
      const url = await postgres.createDatabase();
      const db = await postgres.open({ url });
      await db.ensure(barrierSchema);
      const sagas = await startWorker(db, [greet]);
      const transact = await connect(url);
      await transact(async (tx) => {
        for (const id of ['kept', 'kept', 'cancelled'])
          await sagas.start(greet, { id, input: 'Hello', tx });
        expect(await sagas.signal('kept', 'name', 'world', { tx })).toBe(true);
        expect(await sagas.cancel('cancelled', { tx })).toBe(true);
        for (const value of [1, 2]) expect(await barrier(tx, { run: 'key' }, () => value)).toBe(1);
      });
      expect(await sagas.handle(greet, 'kept').result()).toBe('Hello world');
      await expect(sagas.handle(greet, 'cancelled').result()).rejects.toThrow('cancelled');
    },
  );

  test('an event handler that fails once starts its saga once', async () => {
    const db = await postgres.open();
    const sagas = await startWorker(db, [greet]);
    const stream = defineStream('visits', { arrived: payload<string>() });
    const broker = postgresBroker(db);
    onTestFinished(() => broker.close());
    const relay = await startRelay({ db, broker });
    onTestFinished(() => relay.stop());
    let runs = 0;
    const consumer = await startConsumer({
      db,
      broker,
      stream,
      group: 'greeter',
      logger: quiet,
      handlers: {
        async arrived(event, tx) {
          await sagas.start(greet, { id: event.key, input: `Run ${++runs}:`, tx });
          await sagas.signal(event.key, 'name', event.data, { tx });
          if (runs === 1) throw new Error('A hiccup.');
        },
      },
    });
    onTestFinished(() => consumer.stop());
    await db.transaction((tx) =>
      stream.publish(tx, { key: 'one', type: 'arrived', data: 'world' }),
    );
    await expect.poll(async () => (await sagas.get('one'))?.result).toBe('Run 2: world');
  });
});
