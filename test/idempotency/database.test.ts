import pg from 'pg';
import { type Database, openDatabase } from 'trysail/database';
import {
  type IdempotencyOptions,
  idempotency,
  pruneIdempotencyKeys,
  transactionOf,
  unknownIdempotencyKeys,
} from 'trysail/express';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { foregroundOf } from '../../src/database/shares.js';
import { databaseStore } from '../../src/idempotency/database/store.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { latch, sessions, quietLogger as spyLogger } from '../database/helpers.js';
import type { Framework, Received, Reply } from '../server/support/application.js';
import { onExpress } from '../server/support/express.js';
import { frameworks } from '../server/support/frameworks.js';
import { gate, quietLogger, serve } from '../server/support/requests.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { storeConformance } from './store-conformance.js';

const environment = { clock: systemClock, logger: quietLogger() };

/** A service whose handler writes one row in the request's transaction, and then does as a test says. */
async function ledger(
  db: Database,
  then: (received: Received, run: number) => Reply | Promise<Reply> = () => ({
    status: 201,
    json: {},
  }),
  options: Partial<IdempotencyOptions<unknown>> = {},
  framework: Framework = onExpress,
) {
  await db.query(
    'create table if not exists entries (run int, unique (run) deferrable initially deferred)',
  );
  const keys = framework.trysail.idempotency({
    scope: () => 'alice',
    store: db,
    transaction: true,
    logger: quietLogger(),
    ...options,
  });
  let runs = 0;
  const app = await serve(framework, {
    use: [keys],
    async handle(received) {
      const run = ++runs;
      await transactionOf(received.request).query('insert into entries values ($1)', [run]);
      return then(received, run);
    },
  });
  const entries = async () =>
    (await db.query<{ run: number }>('select run from entries order by run')).rows.map(
      ({ run }) => run,
    );
  return { ...app, keys, entries, runs: () => runs, post: () => app.send({ key: 'k' }) };
}

describeWith('postgres', 'idempotency keys in PostgreSQL', () => {
  const postgres = usePostgres();
  storeConformance(async () => databaseStore(await postgres.open(), environment));

  describe.each([
    ['its share of the pool', true, (db: Database) => [foregroundOf(db), foregroundOf(db)]],
    ['the pool', true, (db: Database) => [db, db, db]],
    ['the pool', false, (db: Database) => [db, db, db]],
  ])('a request that waits for %s (transaction: %s)', (_, transaction, holders) => {
    async function queued() {
      const [clock, logger, held] = [manualClock(), spyLogger(), latch()];
      const db = await postgres.open({ maxConnections: 3 });
      const keys = idempotency({ scope: () => 'alice', store: db, transaction, clock, logger });
      const app = await serve(onExpress, { use: [keys], handle: () => ({ json: {} }) });
      await app.send({ key: 'makes the table' });
      let holding = 0;
      const all = holders(db).map((each) => each.transaction(() => (holding++, held.opened)));
      onTestFinished(() => held.open());
      await expect.poll(() => holding).toBe(all.length);
      const answer = app.send({ key: 'k' });
      await expect.poll(() => db.stats().waiting).toBe(1);
      return { clock, logger, held, answer };
    }

    it('outlasts storeTimeout', async () => {
      const { clock, logger, held, answer } = await queued();
      await clock.advance('29s');
      held.open();
      expect((await answer).status).toBe(200);
      expect(logger.error).not.toHaveBeenCalled();
    });

    it('is turned away after acquireTimeout, and the log blames the pool', async () => {
      const { clock, logger, answer } = await queued();
      await clock.advance('30s');
      expect(await answer).toMatchObject({
        status: 503,
        headers: { 'x-request-outcome': 'not-run' },
      });
      expect(logger.error.mock.calls[0]?.[0].err.message).toMatch(/30s for a database connection/);
    });
  });

  it.each([true, false])(
    'gives up on a locked table at storeTimeout (transaction: %s)',
    async (transaction) => {
      const [clock, logger, held, locked] = [manualClock(), spyLogger(), latch(), latch()];
      const db = await postgres.open();
      const keys = idempotency({ scope: () => 'alice', store: db, transaction, clock, logger });
      const app = await serve(onExpress, { use: [keys], handle: () => ({ json: {} }) });
      await app.send({ key: 'makes the table' });
      onTestFinished(() => held.open());
      void db.transaction((tx) =>
        tx.query('lock trysail.idempotency_keys').then(() => (locked.open(), held.opened)),
      );
      await locked.opened;
      const answer = app.send({ key: 'k' });
      await expect
        .poll(() => sessions(db, `wait_event_type = 'Lock' and query like '%taken%'`))
        .toBe(1);
      await clock.advance('5s');
      expect((await answer).status).toBe(503);
      expect(logger.error.mock.calls[0]?.[0].err.message).toMatch(/did not answer within 5s/);
    },
  );

  it.each([
    ['json', false],
    ['json', true],
    ['every type', false],
    ['every type', true],
  ])(
    'replays the stored headers and bytes when pg leaves %s as text (transaction: %s)',
    async (which, transaction) => {
      const getTypeParser = (oid: number) =>
        which === 'json' && oid !== Number(pg.types.builtins.JSON)
          ? pg.types.getTypeParser(oid)
          : String;
      const pool = new pg.Pool({
        connectionString: await postgres.createDatabase(),
        types: { getTypeParser },
      });
      const db = await openDatabase(pool);
      onTestFinished(() => db.close().then(() => pool.end()));
      const headers = { location: '/entries/1', 'set-cookie': ['a=1', 'b=2'] };
      const app = await serve(onExpress, {
        use: [onExpress.trysail.idempotency({ scope: () => 'alice', store: db, transaction })],
        handle: () => ({ status: 201, headers, json: { note: 'café' } }),
      });
      const [first, again] = [await app.send({ key: 'k' }), await app.send({ key: 'k' })];
      expect(again).toMatchObject({ status: 201, headers, bytes: first.bytes });
      expect(Object.keys(again.headers).sort()).toEqual(
        [...Object.keys(first.headers), 'idempotent-replayed'].sort(),
      );
    },
  );

  it.each(frameworks)(
    'commits writes with the response, or neither, on $name',
    async (framework) => {
      const app = await ledger(
        await postgres.open(),
        async ({ request }, run) => {
          if (run === 1) throw new Error('Half done.');
          // This breaks a deferred constraint, so it is the commit that fails.
          if (run === 2) await transactionOf(request).query('insert into entries values (2)');
          return { status: 201, headers: { location: `/${run}` }, json: { run } };
        },
        {},
        framework,
      );
      expect((await app.post()).status).toBe(500);
      const failed = await app.post();
      expect([failed.status, failed.json.code, failed.headers.location]).toEqual([
        503,
        'IDEMPOTENCY_COMMIT_FAILED',
        undefined,
      ]);
      expect((await app.post()).json).toEqual({ run: 3 });
      expect(await app.post()).toMatchObject({
        status: 201,
        json: { run: 3 },
        headers: { 'idempotent-replayed': 'true' },
      });
      expect((await app.send()).json).toEqual({ run: 4 });
      expect(await app.entries()).toEqual([3, 4]);
    },
  );

  it('keeps a refusal, with its writes only if the handler returned it and they succeeded', async () => {
    const app = await ledger(await postgres.open(), async ({ request, body }) => {
      if (body.throws) throw onExpress.error(402);
      if (body.swallows)
        await transactionOf(request)
          .query('select 1 / 0')
          .catch(() => {});
      return { status: body.status, json: {} };
    });
    const cases = [{ status: 402 }, { throws: true, status: 402 }, { swallows: true, status: 409 }];
    for (const [index, json] of [...cases.entries(), ...cases.entries()]) {
      expect((await app.send({ key: `k${index}`, json })).status).toBe(json.status);
    }
    expect(app.runs()).toBe(3);
    expect((await app.send({ key: 'success', json: { swallows: true, status: 200 } })).status).toBe(
      503,
    );
    expect(await app.entries()).toEqual([1]);
  });

  it.each([undefined, 'serializable'] as const)(
    'holds a slow run past its lease, at isolation %s',
    async (isolation) => {
      const db = await postgres.open();
      const { opened, open } = gate();
      const app = await ledger(db, () => opened.then(() => ({ json: {} })), {
        lease: '1500ms',
        transaction: { isolation },
      });
      const first = app.post();
      const old =
        "select from pg_stat_activity where datname = current_database() and xact_start < now() - interval '2s'";
      await expect.poll(async () => (await db.query(old)).rowCount).toBe(1);
      expect((await app.post()).status).toBe(409);
      open();
      expect((await first).status).toBe(200);
      expect(await app.entries()).toEqual([1]);
    },
  );

  it("lets a retry run when the owner goes silent, and refuses the owner's late answer", async () => {
    const db = await postgres.open();
    const { opened, open } = gate();
    // A clock that stands still sends no heartbeat, like a frozen process.
    const frozen = await ledger(db, () => opened.then(() => ({ json: {} })), {
      lease: '500ms',
      clock: manualClock(),
    });
    const other = await ledger(db);
    const first = frozen.post();
    await expect.poll(frozen.runs).toBe(1);
    await expect.poll(async () => (await other.post()).status).toBe(201);
    open();
    expect((await first).status).toBeGreaterThanOrEqual(500);
    expect(await other.entries()).toEqual([1]);
  });

  it('replays a commit whose reply was lost, and answers 503 while the database is away', async () => {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    const app = await ledger(await postgres.open({ url: proxy.url, logger: quietLogger() }));
    await app.send({ key: 'makes the table' });
    proxy.loseReply({ to: /commit\0/i });
    expect((await app.post()).json.code).toBe('IDEMPOTENCY_COMMIT_FAILED');
    proxy.reset();
    expect(await app.post()).toMatchObject({
      status: 503,
      headers: { 'x-request-outcome': 'not-run' },
    });
    proxy.heal();
    await expect.poll(async () => (await app.post()).headers['idempotent-replayed']).toBe('true');
    expect(await app.entries()).toEqual([1, 2]);
  });

  it('lists keys in doubt for an operator, and deletes expired ones', async () => {
    const db = await postgres.open();
    const keys = onExpress.trysail.idempotency({ scope: () => 'a secret', store: db });
    const app = await serve(onExpress, {
      use: [keys],
      handle: ({ body }) => ({ status: body.status, json: {} }),
    });
    await app.send({ key: 'good', json: { status: 200 } });
    await app.send({ key: 'bad', json: { status: 500 } });
    const unknown = await unknownIdempotencyKeys(db);
    expect(unknown).toEqual([
      { id: expect.not.stringContaining('secret'), key: 'bad', since: expect.any(Date) },
    ]);
    expect(await keys.settle(unknown[0] as { id: string }, { state: 'absent' })).toBe(true);
    expect((await app.send({ key: 'bad', json: { status: 200 } })).status).toBe(200);

    await db.query(
      `insert into trysail.idempotency_keys select n::text, '', '', now(), now() from generate_series(1, 2500) n`,
    );
    expect(await pruneIdempotencyKeys(db)).toBe(2500);
    expect((await db.query('select from trysail.idempotency_keys')).rowCount).toBe(2);
  });
});

describe('idempotency keys in the embedded engine', () => {
  let db: Database;
  beforeAll(async () => {
    db = await openDatabase({ memory: true });
  });
  afterAll(() => db.close());
  storeConformance(() => databaseStore(db, environment));

  it('runs simultaneous duplicates once, and fails a query outside the transaction rather than hang', async () => {
    const app = await ledger(
      db,
      async ({ body }) => ({
        json: body ? await db.query('select').catch(({ code }) => ({ code })) : {},
      }),
      { storeTimeout: '1m' },
    );
    const answers = await Promise.all(Array.from({ length: 20 }, app.post));
    expect(answers.map(({ status }) => status)).toEqual(Array(20).fill(200));
    expect(await app.entries()).toEqual([1]);
    expect((await app.send({ key: 'outside', json: {} })).json).toEqual({
      code: 'EMBEDDED_REENTRY',
    });
  });
});
