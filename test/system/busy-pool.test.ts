import { setTimeout as sleep } from 'node:timers/promises';
import { defineSaga, startSagas } from 'trysail/sagas';
import { expect, it, onTestFinished } from 'vitest';
import { latch, quietLogger } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { keyedRoute, startEvents } from './service.js';

const LEASE = 3000;
const TWENTY = Array.from({ length: 20 }, (_, index) => `${index}`);

describeWith('postgres', 'one default pool', () => {
  const postgres = usePostgres();

  it('serves sagas and keyed requests beside two consumers with slow handlers', async () => {
    const logger = quietLogger();
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url, logger });
    const query = () => db.query('select');

    let stepsBegun = 0;
    const stepsMayEnd = latch();
    const slow = defineSaga({ name: 'slow' }, (saga) =>
      saga.step('wait', { timeout: '5m', run: () => (stepsBegun++, stepsMayEnd.opened) }),
    );
    const worker = await startSagas({ db, sagas: [slow], lease: LEASE, logger });
    onTestFinished(() => worker.stop());
    const sagas = await Promise.all(
      TWENTY.map((id) => worker.start(slow, { id, input: undefined })),
    );
    await expect.poll(() => stepsBegun).toBe(20);
    // Another instance, which takes over any saga whose lease lapses.
    const rival = await startSagas({
      db: await postgres.open({ url }),
      sagas: [slow],
      lease: LEASE,
      logger,
    });
    onTestFinished(() => rival.stop());

    const handlers = { begun: 0, ended: 0 };
    const handlersMayEnd = latch();
    const handle = async () => {
      handlers.begun++;
      await handlersMayEnd.opened.then(query);
      handlers.ended++;
    };
    const { broker, relay, consumers } = await startEvents(db, {
      backlog: 20,
      handlerTimeout: '5m',
      handle,
      logger,
    });
    onTestFinished(async () => {
      for (const { open } of [stepsMayEnd, handlersMayEnd]) open();
      await Promise.all([...consumers, relay].map((part) => part.stop()));
      await broker.close();
    });
    await expect.poll(() => handlers.begun).toBeGreaterThanOrEqual(8);

    const routes = [true, false].map((transaction) =>
      keyedRoute(db, { transaction, logger }, query),
    );
    const requests = routes.flatMap((post, route) => TWENTY.map((key) => post(`${route}-${key}`)));
    await sleep(LEASE * 1.5);
    expect(await Promise.all(requests)).toEqual(requests.map(() => 201));
    stepsMayEnd.open();
    await Promise.all(sagas.map((saga) => saga.result()));
    expect(stepsBegun).toBe(20);

    handlersMayEnd.open();
    await expect.poll(() => handlers).toEqual({ begun: 40, ended: 40 });
    expect([logger.warn.mock.calls, logger.error.mock.calls]).toEqual([[], []]);
  });

  it.each([1, 10])(
    'lets keyed requests in transactions query through a pool of %i',
    async (maxConnections) => {
      const db = await postgres.open({ maxConnections });
      const post = keyedRoute(db, { transaction: true }, () => db.query('select pg_sleep(0.01)'));
      expect(await Promise.all(TWENTY.map(post))).toEqual(TWENTY.map(() => 201));
    },
  );

  it("keeps a key's lease while the pool is full, both as its handler runs and as its answer waits", async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url, maxConnections: 1 });
    const options = { transaction: false, lease: LEASE / 2, logger: quietLogger() };
    const [began, mayEnd] = [latch(), latch()];
    const handle = () => (began.open(), mayEnd.opened);
    const retry = keyedRoute(await postgres.open({ url }), options, handle);
    const first = keyedRoute(db, options, handle)('k');
    await began.opened;
    await db.transaction(async () => {
      await sleep(options.lease * 1.2);
      expect(await retry('k')).toBe(409);
      mayEnd.open();
      await sleep(options.lease * 1.2);
      expect(await retry('k')).toBe(409);
    });
    expect(await first).toBe(201);
  });
});
