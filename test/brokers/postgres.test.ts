import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Database, openDatabase } from '../../src/database/index.js';
import { postgresBroker } from '../../src/events/brokers/postgres/index.js';
import { describeWith } from '../support/describe-with.js';
import { startPgbouncer } from '../support/pgbouncer.js';
import { usePostgres } from '../support/use-postgres.js';
import { testOutages } from './outages.js';
import { closing, listen, recordingLogger, send, testConformance } from './support.js';

describeWith('postgres', 'postgresBroker', () => {
  const postgres = usePostgres();

  testConformance(async () => postgresBroker(await postgres.open({ url: postgres.server.url })));
  testOutages({
    server: () => postgres.server,
    open: async (url, { logger, timeout }) =>
      postgresBroker(await postgres.open({ url, logger, connectTimeout: timeout }), { logger }),
  });

  test('is woken by a publish in another process, without polling', async () => {
    const url = await postgres.createDatabase();
    const consumer = await closing(
      postgresBroker(await postgres.open({ url }), { pollInterval: '1h' }),
    );
    const producer = await closing(postgresBroker(await postgres.open({ url })));
    const listener = await listen(consumer, 'notes');
    for (const body of ['one', 'two', 'three']) {
      await send(producer, 'notes', body);
      await expect.poll(listener.bodies).toContain(body);
    }
  });

  test('prunes old messages and their deliveries, and says that the beginning is gone', async () => {
    const db = await postgres.open();
    const broker = await closing(
      postgresBroker(db, { retention: '200ms', logger: recordingLogger() }),
    );
    await listen(broker, 'notes', { onMessages() {} });
    await send(broker, 'notes', 'old');
    await expect.poll(() => broker.hasBeginning('notes')).toBe(false);
    expect(await broker.backlog('notes', 'listeners')).toBe(0);
    expect((await db.query('select from trysail.broker_messages')).rowCount).toBe(0);
    expect(await broker.hasBeginning('other')).toBe(true);
  });
});

describeWith(['postgres', 'pgbouncer'], 'postgresBroker behind a transaction pooler', () => {
  const postgres = usePostgres();

  test('delivers by polling alone', async () => {
    const pooler = await startPgbouncer(await postgres.createDatabase());
    onTestFinished(() => pooler.stop());
    const open = async () => closing(postgresBroker(await postgres.open({ url: pooler.url })));
    const listener = await listen(await open(), 'notes');
    await send(await open(), 'notes', 'one', 'two');
    await expect.poll(listener.bodies).toEqual(['one', 'two']);
  });
});

describe('postgresBroker on the embedded engine', () => {
  let db: Database;
  beforeAll(async () => {
    db = await openDatabase({ memory: true });
  });
  afterAll(() => db.close());

  testConformance(() => postgresBroker(db));
});
