import { type IdempotencyStore, memoryStore } from 'trysail';
import { type IdempotencyOptions, idempotency } from 'trysail/express';
import { describe, expect, it } from 'vitest';
import { manualClock } from '../../src/testing/manual-clock.js';
import { onExpress } from '../server/support/express.js';
import { gate, quietLogger, serve } from '../server/support/requests.js';

/** Instances on one store and one clock. Each can be cut off from the store, and holds its handlers at a gate. */
function cluster() {
  const clock = manualClock();
  const shared = memoryStore({ clock });
  let runs = 0;

  async function instance(options: Partial<IdempotencyOptions<unknown>> = {}) {
    const link = { up: true, delay: undefined as Promise<void> | undefined };
    const through = ([name, method]: [string, any]) => [
      name,
      async (...given: unknown[]) => {
        if (!link.up) throw new Error('Cut off.');
        await link.delay;
        return method(...given);
      },
    ];
    const store: IdempotencyStore = Object.fromEntries(
      Object.entries(shared)
        .filter(([name]) => name !== 'inProcess')
        .map(through),
    );
    const logger = quietLogger();
    const keys = idempotency({ scope: () => 'alice', store, clock, logger, ...options });
    const { opened, open } = gate();
    const app = await serve(onExpress, {
      use: [keys],
      async handle() {
        const run = ++runs;
        await opened;
        return { json: { run } };
      },
    });
    return { ...app, keys, link, logger, open, post: () => app.send({ key: 'k' }) };
  }
  return { clock, shared, instance, runs: () => runs };
}

describe('leases', () => {
  it('are renewed for as long as a slow handler lives', async () => {
    const { clock, instance, runs } = cluster();
    const [slow, other] = [
      await instance(),
      await instance({ recover: () => ({ state: 'absent' }) }),
    ];
    const first = slow.post();
    await expect.poll(runs).toBe(1);
    await clock.advance('10m');
    expect((await other.post()).status).toBe(409);
    slow.open();
    await first;
    expect((await other.post()).json).toEqual({ run: 1 });
    expect(clock.pendingTimers()).toBe(0);
  });

  it('fence the completion of an owner whose key was taken over', async () => {
    const { clock, instance, runs } = cluster();
    const [old, next] = [
      await instance(),
      await instance({ recover: () => ({ state: 'absent' }) }),
    ];
    const first = old.post();
    await expect.poll(runs).toBe(1);
    old.link.up = false;
    await clock.advance('11s');
    next.open();
    expect((await next.post()).json).toEqual({ run: 2 });

    old.link.up = true;
    old.open();
    await first;
    expect((await old.post()).json).toEqual({ run: 2 });
    expect(old.keys.stats().fenced).toBe(1);
  });

  it.each([
    ['is not given', undefined],
    ['is unsure', () => ({ state: 'unsure' })],
    ['throws', () => Promise.reject(new Error('No ledger.'))],
    ['answers nonsense', () => true],
    [
      'answers a response that cannot be sent',
      () => ({ state: 'done', value: { headers: { a: '\n' } } }),
    ],
  ])('leave a lapsed key to its owner if recover %s', async (_, recover) => {
    const { clock, instance, runs } = cluster();
    const [old, next] = [await instance(), await instance({ recover: recover as never })];
    const first = old.post();
    await expect.poll(runs).toBe(1);
    old.link.up = false;
    await clock.advance('11s');
    expect((await next.post()).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');

    old.link.up = true;
    old.open();
    await first;
    expect((await next.post()).json).toEqual({ run: 1 });
  });

  it('send the answer when the store is down, and keep it once the store is back', async () => {
    const { clock, instance, runs } = cluster();
    const app = await instance();
    const first = app.post();
    await expect.poll(runs).toBe(1);
    app.link.up = false;
    app.open();
    expect((await first).json).toEqual({ run: 1 });
    await clock.advance('9s');
    expect(app.logger.messages).toEqual(['The idempotency store failed.']);

    app.link.up = true;
    await clock.advance('4s');
    expect(await app.post()).toMatchObject({
      json: { run: 1 },
      headers: { 'idempotent-replayed': 'true' },
    });
  });

  it('free a claim that lands after its request was turned away', async () => {
    const { clock, instance } = cluster();
    const app = await instance();
    const hang = gate();
    app.link.delay = hang.opened;
    const first = app.post();
    await expect.poll(() => clock.pendingTimers()).toBe(1);
    await clock.advance('5s');
    expect((await first).json.code).toBe('IDEMPOTENCY_STORE_UNAVAILABLE');

    hang.open();
    app.open();
    expect((await app.post()).json).toEqual({ run: 1 });
  });

  it('give up on a handler that never answers a client that has left, until an operator settles it', async () => {
    const { clock, instance, runs } = cluster();
    const app = await instance();
    const doubts: unknown[] = [];
    app.keys.on('doubted', ({ key }) => doubts.push(key));
    const leaving = new AbortController();
    const first = app.send({ key: 'k', signal: leaving.signal });
    await expect.poll(runs).toBe(1);
    expect(await app.keys.settle({ scope: 'alice', key: 'k' }, { state: 'absent' })).toBe(false);
    leaving.abort();
    await expect(first).rejects.toThrow();

    await expect.poll(() => clock.advance('1m').then(() => doubts)).toEqual(['k']);
    expect((await app.post()).status).toBe(500);
    expect(
      await app.keys.settle({ scope: 'alice', key: 'k' }, { state: 'done', value: { body: [1] } }),
    ).toBe(true);
    expect((await app.post()).json).toEqual([1]);
    expect(app.keys.stats().running).toBe(0);
  });
});

describe('retention', () => {
  it('keeps a key for 24 hours, and a keyless request for its window', async () => {
    const { clock, instance } = cluster();
    const app = await instance({ duplicateWindow: '5s' });
    app.open();
    await app.post();
    await app.send();
    await clock.advance(4999);
    expect((await app.send()).status).toBe(409);
    await clock.advance(1);
    expect((await app.send()).json).toEqual({ run: 3 });
    await clock.advance(24 * 3_600_000 - 5001);
    expect((await app.post()).json).toEqual({ run: 1 });
    await clock.advance(1);
    expect((await app.post()).json).toEqual({ run: 4 });
  });

  it('answers 503 rather than evict a key from a full store', async () => {
    const app = await cluster().instance({ store: memoryStore({ maxKeys: 1 }) });
    app.open();
    await app.post();
    expect(await app.send({ key: 'another' })).toMatchObject({
      status: 503,
      json: { code: 'IDEMPOTENCY_STORE_FULL' },
    });
    expect((await app.post()).json).toEqual({ run: 1 });
  });
});

it.each<[object, RegExp]>([
  [{ store: memoryStore() }, /scope is required/],
  [{ scope: () => 'a' }, /store is required/],
  [{ scope: () => 'a', store: new Map() }, /store must be memoryStore\(\)/],
  [{ scope: () => 'a', store: memoryStore(), transaction: true }, /transaction needs a database/],
  [{ scope: () => 'a', store: memoryStore(), notRunStatuses: [500] }, /400 to 499/],
  [{ scope: () => 'a', store: memoryStore(), ttl: '1h' }, /no option "ttl"/],
])('refuses bad options at construction (%#)', (options, message) => {
  expect(() => idempotency(options as never)).toThrow(message);
});
