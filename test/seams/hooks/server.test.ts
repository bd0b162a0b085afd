import 'reflect-metadata';
import { createServer } from 'node:http';
import { NestFactory } from '@nestjs/core';
import express from 'express';
import { type IdempotencyStore, memoryStore } from 'trysail';
import {
  deadline,
  gracefulShutdown,
  type IdempotencyOptions,
  idempotency,
  type RateLimitOptions,
  rateLimit,
  shed,
} from 'trysail/express';
import { httpClientToken, TrysailModule } from 'trysail/nest';
import { afterAll, beforeAll, expect } from 'vitest';
import type { Running } from '../../server/support/application.js';
import { running } from '../../server/support/express.js';
import { gate, type Sent, send } from '../../server/support/requests.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

const ITS_OWN_REQUEST =
  'It holds up only its own request, as any middleware of the application would.';

let server: Running;
let route: express.Router;

beforeAll(async () => {
  server = await running(createServer(express().use((...given) => route(...given))));
});
afterAll(() => server.close());

/** Serves a middleware. The handler answers with `statusOf` its run, and errors go to the stage. */
function mount(stage: Stage, middleware: any, statusOf = (_run: number): any => 200) {
  const app = {
    runs: 0,
    /** Sends these one after another, and returns their statuses. */
    async post(...requests: Sent[]) {
      const statuses: number[] = [];
      for (const sent of requests) statuses.push((await send(server.url, sent)).status);
      return statuses;
    },
  };
  const handle: express.RequestHandler = async (_request, response) =>
    void response.status(await statusOf(++app.runs)).end();
  const report: express.ErrorRequestHandler = (error, _request, response, _next) => {
    stage.report(error);
    response.status(500).end();
  };
  route = express.Router().use(middleware, handle, report);
  stage.reenter = () => middleware.stats();
  return app;
}

const KEY = { key: 'k' };
const failsFirst = (run: number): number => (run === 1 ? 500 : 200);

function keys(
  stage: Stage,
  options: Partial<IdempotencyOptions<any>>,
  statusOf?: typeof failsFirst,
) {
  const { logger } = stage;
  const middleware = idempotency({
    scope: () => 'alice',
    store: memoryStore(),
    logger,
    ...options,
  });
  const app = mount(stage, middleware, statusOf);
  stage.reenter = () => middleware.settle({ scope: 'alice', key: 'k' }, { state: 'unsure' });
  return Object.assign(app, { middleware });
}

const requestHook =
  (owner: string, play: (stage: Stage, option: string) => Promise<unknown>) =>
  (option: string, good: Hook['good'], nonsense: unknown[]): Hook => ({
    name: `${owner}.${option}`,
    kind: 'awaited',
    unlimited: ITS_OWN_REQUEST,
    good,
    nonsense,
    play: (stage) => play(stage, option),
  });

/** Whatever one of these does, one key never runs twice. */
const keyHook = requestHook('IdempotencyOptions', async (stage, option) => {
  const app = keys(stage, { [option]: stage.hook });
  const statuses = await app.post(KEY, option === 'key' ? {} : KEY);
  expect(app.runs).toBeLessThanOrEqual(1);
  return { statuses, runs: app.runs };
});

const limitHook = requestHook('RateLimitOptions', async (stage, option) => {
  const options = { limit: 1, per: '1h', logger: stage.logger, [option]: stage.hook };
  const app = mount(stage, rateLimit(options as RateLimitOptions<any>));
  const statuses = await app.post({}, { caller: 'bob' }, {});
  expect(app.runs).toBeLessThanOrEqual(2);
  return statuses;
});

const shedHook = requestHook('ShedOptions', async (stage, option) => {
  const { opened, open } = gate();
  const middleware = shed({
    min: 1,
    max: 1,
    maxWait: 0,
    logger: stage.logger,
    [option]: stage.hook,
  });
  const priorities: string[] = [];
  middleware.on('rejected', ({ priority }) => priorities.push(priority));
  const app = mount(stage, middleware, (run) => (run === 1 ? opened.then(() => 200) : 200));
  const first = app.post({});
  await expect.poll(() => app.runs, { interval: 2 }).toBe(1);
  const statuses = await app.post({ caller: 'bob' });
  open();
  expect([await first, middleware.stats().running]).toEqual([[200], 0]);
  return { statuses, priorities };
});

let backing: IdempotencyStore;

/** One method of a user's store. The key's first run ends with `first`, and the second goes well. */
const storeHook = (method: keyof IdempotencyStore, first: number, nonsense?: unknown[]): Hook => ({
  name: `IdempotencyStore.${method}`,
  kind: 'awaited',
  good: (...given) => Reflect.apply(backing[method] as () => unknown, backing, given),
  nonsense: nonsense ?? ['OK', undefined, 1],
  async play(stage) {
    backing = memoryStore();
    const store = { ...backing, [method]: stage.hook };
    const recover = () => ({ state: 'absent' }) as const;
    const app = keys(stage, { store, storeTimeout: 250, recover }, (run) =>
      run === 1 ? first : 200,
    );
    stage.reenter = () => app.middleware.stats();
    const statuses = await app.post(KEY, KEY);
    const settled = await app.middleware
      .settle({ scope: 'alice', key: 'k' }, { state: 'absent' })
      .catch((error) => stage.report(error));
    expect(app.runs).toBeLessThanOrEqual(first === 200 ? 1 : 2);
    return { statuses, settled };
  },
});

/** A listener, and requests that bring its event about. */
const listener = (
  name: string,
  event: string,
  make: (stage: Stage) => any,
  ...sent: Sent[]
): Hook => ({
  name,
  kind: 'listener',
  good() {},
  async play(stage) {
    const middleware = make(stage);
    middleware.on(event, stage.hook);
    const statuses = await mount(stage, middleware).post(...sent);
    expect(statuses).not.toContain(500);
    return statuses;
  },
});

const shutdownHook = (name: string, kind: Hook['kind']): Hook => ({
  name,
  kind,
  good() {},
  nonsense: [],
  async play(stage) {
    let closed = false;
    const close = [kind === 'awaited' ? stage.hook : () => {}, () => (closed = true)];
    const options = { close, delay: 0, signals: [], closeTimeout: 250, logger: stage.logger };
    const shutdown = gracefulShutdown((await running(createServer())).server, options);
    if (kind === 'listener') shutdown.on('stateChanged', stage.hook);
    // In `close`, this waits for itself until `closeTimeout`.
    stage.reenter = () => shutdown.stop();
    const { clean } = await shutdown.stop();
    expect(closed).toBe(true);
    return clean;
  },
});

const isBob = (request: express.Request) => request.get('x-caller') === 'bob';

describeHooks([
  keyHook('scope', () => 'alice', [{ id: 1 }, true]),
  keyHook('key', () => 'evt_1', [{ id: 1 }, true]),
  keyHook('skip', () => false, ['false', {}]),
  {
    name: 'IdempotencyOptions.recover',
    kind: 'awaited',
    unlimited:
      'Its limit is ten seconds, which test/server/conformance-doubt shows on the manual clock.',
    good: () => ({ state: 'done', value: { status: 201 } }),
    nonsense: [
      undefined,
      'absent',
      { state: 'repeatable' },
      { state: 'done', value: { status: 1 } },
    ],
    async play(stage) {
      const app = keys(stage, { recover: stage.hook }, failsFirst);
      const statuses = await app.post(KEY, KEY);
      expect(app.runs).toBe(1);
      return statuses;
    },
  },
  storeHook('claim', 200),
  storeHook('complete', 200),
  storeHook('release', 401, []),
  storeHook('renew', 500),
  storeHook('takeOver', 500),
  storeHook('read', 200, ['OK']),
  limitHook('limit', () => 2, ['2', undefined, -1, 1.5, Number.NaN]),
  limitHook('key', (request) => request.get('x-caller'), [{ id: 1 }, true]),
  limitHook('skip', isBob, ['false', {}]),
  shedHook('skip', isBob, ['false', {}]),
  shedHook('priority', () => 'high', ['urgent', 1]),
  listener('IdempotencyControls.on', 'replayed', (stage) => keys(stage, {}).middleware, KEY, KEY),
  listener(
    'RateLimitControls.on',
    'rejected',
    ({ logger }) => rateLimit({ limit: 1, per: '1h', logger }),
    {},
    {},
  ),
  listener('DeadlineControls.on', 'rejected', ({ logger }) => deadline({ logger }), {
    headers: { 'x-request-timeout-ms': '0' },
  }),
  {
    name: 'ShedControls.on',
    kind: 'listener',
    good() {},
    async play(stage) {
      const { opened, open } = gate();
      const middleware = shed({ min: 1, max: 1, maxWait: 0, logger: stage.logger });
      middleware.on('rejected', stage.hook);
      const app = mount(stage, middleware, () => opened.then(() => 200));
      const both = [app.post({}), app.post({})];
      expect(await Promise.race(both)).toEqual([503]);
      open();
      return (await Promise.all(both)).flat().sort((a, b) => a - b);
    },
  },
  {
    name: 'TrysailModuleAsyncOptions.useFactory',
    kind: 'awaited',
    unlimited: 'Nest waits for it before the application starts, as for any provider.',
    good: () => ({ clients: { bank: { baseUrl: server.url } } }),
    nonsense: [undefined, 'bank', { bank: {} }],
    async play(stage) {
      stage.reenter = () => TrysailModule.forRoot();
      const module = TrysailModule.forRootAsync({ names: ['bank'], useFactory: stage.hook });
      const app = await NestFactory.createApplicationContext(module, {
        logger: false,
        abortOnError: false,
      });
      const provided = typeof app.get(httpClientToken('bank')).post;
      await app.close();
      return provided;
    },
  },
  shutdownHook('GracefulShutdownOptions.close', 'awaited'),
  shutdownHook('GracefulShutdown.on', 'listener'),
]);
