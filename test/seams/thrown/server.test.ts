import { createServer } from 'node:http';
import { memoryStore, Refusal, RejectedError, TimeoutError } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { gracefulShutdown, transactionOf } from 'trysail/express';
import { redisStore } from 'trysail/redis';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { isInstance } from '../../../src/core/thrown.js';
import type { Framework, Running } from '../../server/support/application.js';
import { onExpress, running } from '../../server/support/express.js';
import { frameworks } from '../../server/support/frameworks.js';
import { quietLogger, send, serve } from '../../server/support/requests.js';
import { type Catch, describeCatches } from './suite.js';

const keyed = () => ({ scope: () => 'alice', store: memoryStore(), logger: quietLogger() });
const thrower = (make: () => unknown) => (): never => {
  throw make();
};

function statusFor(thrown: unknown): number {
  if (isInstance(thrown, Refusal)) return 422;
  if (isInstance(thrown, RejectedError)) return 503;
  return isInstance(thrown, TimeoutError) ? 504 : 500;
}

/** One application for every value. Call it in a suite. */
function handlerOn(framework: Framework, transaction?: () => Database): Catch {
  let app: Running;
  let fail: () => never;
  let runs = 0;
  let keys = 0;
  beforeAll(async () => {
    const db = transaction?.();
    app = await framework.start({
      use: [
        framework.trysail.idempotency({ ...keyed(), ...(db && { store: db, transaction: true }) }),
      ],
      async handle({ request }) {
        runs++;
        if (db) await transactionOf(request).query('insert into entries default values');
        return fail();
      },
    });
  });
  afterAll(() => app.close());
  return {
    name: `a keyed handler on ${framework.name}${transaction ? ', in a transaction' : ''}`,
    async play(make) {
      [fail, runs] = [thrower(make), 0];
      const sent = { key: `k${keys++}` };
      const status = statusFor(make());
      const first = await send(app.url, sent);
      expect([first.status, first.headers['x-request-outcome']]).toEqual([status, undefined]);
      const again = await send(app.url, sent);
      if (transaction) {
        expect([again.status, runs]).toEqual([status, status === 422 ? 1 : 2]);
        expect((await transaction().query('select from entries')).rowCount).toBe(0);
      } else expect([again.status, runs]).toEqual([status === 422 ? 422 : 500, 1]);
    },
  };
}

describe('handlers', () => {
  let db: Database;
  beforeAll(async () => {
    db = await openDatabase({ memory: true });
    await db.query('create table entries ()');
  });
  afterAll(() => db.close());
  describeCatches([...frameworks.map((each) => handlerOn(each)), handlerOn(onExpress, () => db)]);
});

const { idempotency, rateLimit, shed } = onExpress.trysail;

/** A hook of a middleware: the statuses of two requests with one key, and how many of them ran. */
const hook = (
  name: string,
  make: (fail: () => never) => unknown,
  expected: (thrown: unknown) => { statuses: number[]; runs: number },
  status = 200,
): Catch => ({
  name,
  async play(thrown) {
    let runs = 0;
    const handle = () => (runs++, { status, json: {} });
    const app = await serve(onExpress, { use: [make(thrower(thrown))], handle });
    const statuses = [(await app.send({ key: 'k' })).status, (await app.send({ key: 'k' })).status];
    expect({ statuses, runs }).toEqual(expected(thrown()));
  },
});

const fails = (thrown: unknown) => ({ statuses: [statusFor(thrown), statusFor(thrown)], runs: 0 });
const gives =
  (runs: number, ...statuses: number[]) =>
  () => ({ statuses, runs });
const storeWith = (methods: object) =>
  idempotency({ ...keyed(), store: { ...memoryStore(), ...methods } });
const limit = () => ({ limit: 1, per: '1h', logger: quietLogger() }) as const;

describeCatches([
  hook("idempotency's scope", (scope) => idempotency({ ...keyed(), scope }), fails),
  hook(
    "idempotency's async key",
    (key) => idempotency({ ...keyed(), key: async () => key() }),
    fails,
  ),
  hook("idempotency's skip", (skip) => idempotency({ ...keyed(), skip }), fails),
  hook('recover', (recover) => idempotency({ ...keyed(), recover }), gives(1, 500, 500), 500),
  hook("a store's claim", (claim) => storeWith({ claim }), gives(0, 503, 503)),
  hook("a store's complete", (complete) => storeWith({ complete }), gives(1, 200, 409)),
  hook("rateLimit's key", (key) => rateLimit({ ...limit(), key }), fails),
  hook("rateLimit's limit", (fail) => rateLimit({ ...limit(), limit: fail }), fails),
  hook("rateLimit's skip", (skip) => rateLimit({ ...limit(), skip }), gives(1, 200, 429)),
  hook("shed's skip", (skip) => shed({ skip, logger: quietLogger() }), gives(2, 200, 200)),
  {
    name: "a Redis client's call",
    async play(make) {
      const store = redisStore({ isCluster: false, call: thrower(make) });
      await expect(store.idempotency.read('k')).rejects.toMatchObject({ code: 'REDIS_FAILED' });
    },
  },
  {
    name: 'something that a shutdown closes',
    async play(make) {
      let closed = false;
      const close = [thrower(make), () => (closed = true)];
      const options = { close, delay: 0, signals: [], logger: quietLogger() };
      const { clean, errors } = await gracefulShutdown(
        (await running(createServer())).server,
        options,
      ).stop();
      expect([clean, errors.length, closed]).toEqual([false, 1, true]);
    },
  },
]);
