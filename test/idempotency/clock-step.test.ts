import { Redis } from 'ioredis';
import { memoryStore } from 'trysail';
import { type IdempotencyOptions, idempotency, rateLimit } from 'trysail/express';
import { type RedisStore, redisStore } from 'trysail/redis';
import { expect, it, onTestFinished, vi } from 'vitest';
import { onExpress } from '../server/support/express.js';
import { gate, serve } from '../server/support/requests.js';
import { describeWith } from '../support/describe-with.js';
import { startRedis } from '../support/redis.js';
import { usePostgres } from '../support/use-postgres.js';

const HOUR = 3_600_000;
const TITLE =
  "keeps leases, keys and rate limits to their time when the process's clock steps by an hour";

function step(by: number): void {
  const now = Date.now();
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: now + by });
  onTestFinished(() => void vi.useRealTimers());
}

async function expectNoEffect(store: IdempotencyOptions<unknown>['store'], shared?: RedisStore) {
  const { opened, open } = gate();
  /** A service whose keys and allowances last this long. */
  async function start(time: number) {
    const keys = idempotency({ scope: () => time, store, retention: time, lease: '10m' });
    const app = await serve(onExpress, {
      use: [keys],
      guard: rateLimit({ limit: 1, per: time, store: shared }),
      handle: ({ body }) => (body?.slow ? opened.then(() => ({})) : {}),
    });
    const use = async () => ({
      replayed: 'idempotent-replayed' in (await app.send({ key: 'k' })).headers,
      limited: (await app.send({ path: '/guarded' })).status === 429,
    });
    return { keys, use, slow: () => app.send({ key: 'slow', json: { slow: true } }) };
  }

  const lasting = await start(HOUR / 6);
  await lasting.use();
  const running = lasting.slow();
  await expect.poll(() => lasting.keys.stats().running).toBe(1);
  step(HOUR);
  expect(await lasting.use()).toEqual({ replayed: true, limited: true });
  expect((await lasting.slow()).json.code).toBe('IDEMPOTENCY_KEY_IN_FLIGHT');
  open();
  await running;

  const brief = await start(50);
  await brief.use();
  step(-HOUR);
  await expect.poll(brief.use, { interval: 60 }).toEqual({ replayed: false, limited: false });
}

it(`memory ${TITLE}`, () => expectNoEffect(memoryStore()));

describeWith('redis', 'Redis', () => {
  it(TITLE, async () => {
    const server = await startRedis();
    const client = new Redis(server.url);
    onTestFinished(() => (client.disconnect(), server.stop()));
    const store = redisStore(client);
    await expectNoEffect(store, store);
  });
});

describeWith('postgres', 'PostgreSQL', () => {
  const postgres = usePostgres();
  it(TITLE, async () => expectNoEffect(await postgres.open()));
});
