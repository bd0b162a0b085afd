import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { circuitBreaker, Refusal } from 'trysail';
import { createAdmin, pendingSql } from 'trysail/admin';
import { defineStream, payload, postgresBroker, startConsumer, startRelay } from 'trysail/events';
import { defineSaga, startSagas } from 'trysail/sagas';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../src/core/clock.js';
import { failing, recordingLogger } from '../policies/scenario.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { tablesOf } from './scene.js';

describeWith('postgres', 'status and the record', () => {
  const postgres = usePostgres();

  async function setUp() {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await db.query(await pendingSql(['outbox', 'admin']));
    const admin = createAdmin({ db });
    return { url, db, admin, findings: async () => (await admin.status()).findings };
  }

  it('names an open breaker with its failure, until it closes', async () => {
    const { findings } = await setUp();
    const unused = await postgres.open();
    const logger = recordingLogger();
    const breaker = circuitBreaker({ name: 'bank', consecutiveFailures: 1, logger });
    await breaker.settle(failing(new Error('GET https://bank.test/?key=SECRET answered 503')));
    await expect.poll(findings).toMatchObject([
      {
        code: 'CIRCUIT_OPEN',
        level: 'problem',
        message: expect.stringContaining('bank has been open'),
        advice: expect.stringContaining('GET https://bank.test/?… answered 503'),
      },
    ]);
    breaker.reset();
    await expect.poll(findings).toEqual([]);
    expect(await tablesOf(unused)).toEqual([]);
  });

  it('names a step that keeps failing, with its error', async () => {
    const { db, findings } = await setUp();
    const order = defineSaga({ name: 'order' }, (saga) =>
      saga.step('charge', { run: failing(new TypeError('price is not a function')) }),
    );
    // By this clock, the first failure is two minutes old to the database.
    const clock = { ...systemClock, wallTime: () => Date.now() - 120_000 };
    const sagas = await startSagas({ db, sagas: [order], clock, logger: recordingLogger() });
    onTestFinished(() => sagas.stop());
    await sagas.start(order, { id: 'order-7' });
    await expect.poll(findings).toContainEqual(
      expect.objectContaining({
        code: 'STEPS_FAILING',
        advice: expect.stringMatching(/charge in order order-7.*price is not a function/),
      }),
    );
  });

  it('names an event that keeps failing with attempts to spare, until it is handled', async () => {
    const { db, findings } = await setUp();
    const accounts = defineStream('accounts', { noted: payload<null>() });
    const [broker, logger] = [postgresBroker(db), recordingLogger()];
    let attempts = 0;
    let isBroken = true;
    const parts = [
      await startRelay({ db, broker, logger }),
      await startConsumer({
        db,
        broker,
        logger,
        stream: accounts,
        group: 'ledger',
        attempts: 100_000,
        backoff: { initial: 10, max: 20 },
        pollInterval: 20,
        handlers: {
          noted({ key }) {
            if (isBroken && key === 'alice') throw new Error(`Closed, at attempt ${++attempts}.`);
          },
        },
      }),
    ];
    onTestFinished(async () => {
      await Promise.all(parts.map((part) => part.stop()));
      await broker.close();
    });
    const events = ['alice', 'bob'].map((key) => ({ key, type: 'noted' as const, data: null }));
    await db.transaction((tx) => accounts.publishMany(tx, events));
    await expect.poll(() => attempts).toBeGreaterThan(2);
    await expect.poll(findings).toEqual([]);

    await db.query("update trysail.parked_events set parked_at = parked_at - interval '2 minutes'");
    const aged = attempts;
    await expect.poll(() => attempts).toBeGreaterThan(aged + 2);
    expect(await findings()).toMatchObject([
      {
        code: 'EVENTS_FAILING',
        level: 'problem',
        message: expect.stringContaining('1 event in accounts/ledger'),
        advice: expect.stringMatching(/alice.*Closed, at attempt/),
      },
    ]);
    isBroken = false;
    await expect.poll(findings).toEqual([]);
  });

  it('names a step that makes saga after saga give up, until one completes', async () => {
    const { db, findings } = await setUp();
    const endings = {
      bug: failing(new TypeError('price is not a function \0')),
      declined: failing(new Refusal('Declined.')),
      invalid: failing(Object.assign(new Error('Invalid.'), { status: 422 })),
      paid: () => 'paid',
    };
    type Ending = keyof typeof endings;
    const define = (name: string) =>
      defineSaga({ name }, (saga, ending: Ending) =>
        saga.step('charge', { run: async () => endings[ending](), undo() {}, attempts: 1 }),
      );
    const [order, other] = [define('order'), define('other')];
    const sagas = await startSagas({ db, sagas: [order, other], logger: recordingLogger() });
    onTestFinished(() => sagas.stop());
    async function run(times: number, input: Ending, saga = order): Promise<void> {
      for (let time = 0; time < times; time++)
        await (await sagas.start(saga, { id: randomUUID(), input })).result().catch(() => {});
    }

    await run(4, 'bug');
    await run(5, 'declined');
    await run(5, 'invalid');
    expect(await findings()).toEqual([]);
    await run(2, 'bug');
    await run(1, 'paid', other);
    expect(await findings()).toMatchObject([
      {
        code: 'SAGAS_FAILING',
        level: 'problem',
        message: expect.stringContaining('6 order sagas'),
        advice: expect.stringMatching(/charge in .*price is not a function/),
      },
    ]);
    await run(1, 'paid');
    expect(await findings()).toEqual([]);

    await run(5, 'bug');
    expect(await findings()).toHaveLength(1);
    await db.query("update trysail.sagas set finished_at = finished_at - interval '61 minutes'");
    expect(await findings()).toEqual([]);
  });

  it('names a saga whose step is in doubt and has no undo, until it is closed', async () => {
    const { db, admin, findings } = await setUp();
    const loan = defineSaga({ name: 'loan' }, (saga) =>
      saga.step('pay out', { run: failing(), attempts: 1 }),
    );
    const sagas = await startSagas({ db, sagas: [loan], logger: recordingLogger() });
    onTestFinished(() => sagas.stop());
    await (await sagas.start(loan, { id: 'loan-7' })).result().catch(() => {});
    expect(await findings()).toMatchObject([
      { code: 'STEPS_IN_DOUBT', advice: expect.stringContaining('pay out in loan loan-7') },
    ]);
    await admin.act('sagas.close', { id: 'loan-7', status: 'compensated' }, { reason: 'Not paid' });
    expect(await findings()).toEqual([]);
  });

  it('says when the database takes no writes', async () => {
    const { url, db } = await setUp();
    await db.query(
      `alter database ${url.split('/').at(-1)} set default_transaction_read_only = on`,
    );
    const { findings } = await createAdmin({ db: await postgres.open({ url }) }).status();
    expect(findings).toMatchObject([{ code: 'READ_ONLY' }]);
  });

  it('names a long transaction, and not its SQL', async () => {
    const { url, db, findings } = await setUp();
    const report = new pg.Client({ connectionString: url, application_name: 'nightly-report' });
    await report.connect();
    onTestFinished(() => report.end());
    await report.query('begin isolation level repeatable read');
    const { rows } = await report.query("select pg_backend_pid() as pid, 'SECRET'");
    expect(await findings()).toEqual([]);

    await db.query(`do $$ begin
      for step in 1..10000 loop perform pg_current_xact_id(); commit; end loop;
    end $$`);
    const found = await findings();
    expect(found).toMatchObject([{ code: 'LONG_TRANSACTION' }]);
    expect(found[0]?.message).toContain(`process ${rows[0].pid} (postgres, nightly-report)`);
    expect(JSON.stringify(found)).not.toContain('SECRET');
    await report.query('commit');
    expect(await findings()).toEqual([]);
  });

  it("prunes records by the database's retention, whichever tool acts", async () => {
    const { db, admin } = await setUp();
    const recordAged = (days: number) =>
      db.query(
        `insert into trysail.admin_actions (action, target, actor, started_at)
         values ('old', '{}', $1::int, now() - $1::int * interval '1 day')`,
        [days],
      );
    const ages = async () =>
      (await admin.history()).items.flatMap(({ action, actor }) => (action === 'old' ? actor : []));
    const actElsewhere = (feature: string) => createAdmin({ db }).migrate({ features: [feature] });
    const retain = (retention: any, options = {}) =>
      admin.act('history.retain', { retention }, { reason: 'The policy', ...options });

    for (const days of [3000, 2000, 100, 10]) await recordAged(days);
    await actElsewhere('sagas');
    expect(await ages()).toEqual(['10', '100', '2000']);

    expect((await retain('30d', { dryRun: true })).warning).toContain('2 records');
    await expect(retain('soon')).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    expect(await ages()).toHaveLength(3);
    await retain('30d');
    expect(await ages()).toEqual(['10']);

    // The setting outlives its own retention.
    await db.query("update trysail.admin_actions set started_at = started_at - interval '40 days'");
    await actElsewhere('barrier');
    await recordAged(31);
    await actElsewhere('consumer');
    expect(await ages()).toEqual([]);

    await retain(false);
    await recordAged(3000);
    await actElsewhere('idempotency');
    expect(await ages()).toEqual(['3000']);
  });
});
