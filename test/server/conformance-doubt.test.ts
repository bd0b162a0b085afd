import { circuitBreaker, memoryStore, Refusal } from 'trysail';
import type { IdempotencyOptions } from 'trysail/express';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import type { Reply } from './support/application.js';
import { frameworks } from './support/frameworks.js';
import { gate, quietLogger, serve } from './support/requests.js';

const failure = new Error('Half done.', { cause: new Error('The disk is full.') });

/** How a call that is turned away ends: `'not-run'`, unless an earlier attempt may have made it. */
async function outcomeOfRejection(): Promise<unknown> {
  const breaker = circuitBreaker({ logger: quietLogger() });
  breaker.isolate();
  return breaker.run(() => {}).catch((error) => error.outcome);
}

describe.each(frameworks)('a key in doubt on $name', (framework) => {
  /** The first run fails, and `later` answers the others. */
  async function start(
    options: Partial<IdempotencyOptions<any>> = {},
    later: (run: number) => Reply | Promise<Reply> = (run) => ({ json: { run } }),
  ) {
    const logger = quietLogger();
    const store = memoryStore();
    const keys = framework.trysail.idempotency({ scope: () => 'all', store, logger, ...options });
    let runs = 0;
    const handle = () => (++runs === 1 ? Promise.reject(failure) : later(runs));
    const app = await serve(framework, { use: [keys], handle });
    const post = (key = 'k') => app.send({ key });
    expect((await post()).status).toBe(500);
    return { post, keys, logger, runs: () => runs };
  }

  it('is logged with the error that left it so', async () => {
    const { logger } = await start();
    expect(logger.lines).toMatchObject([
      { key: 'k', status: 500, message: expect.stringContaining('in doubt') },
    ]);
    expect(logger.lines[0]?.err).toBe(failure);
  });

  it('tells each retry to stop, and the log why, without flooding it', async () => {
    const { post, logger } = await start();
    for (let retries = 0; retries < 15; retries++) {
      expect(await post()).toMatchObject({
        status: 500,
        headers: { 'x-request-outcome': 'unknown', 'x-should-retry': 'false' },
        json: { code: 'IDEMPOTENCY_OUTCOME_UNKNOWN' },
      });
    }
    const told = logger.lines.filter(({ message }) => /recover.*idempotent/.test(message));
    expect(told.map(({ key }) => key)).toEqual(Array(10).fill('k'));
  });

  it('does not tell a retry to stop while recover may yet find out', async () => {
    const { post } = await start({ recover: () => ({ state: 'unsure' }) });
    const { headers } = await post();
    expect([headers['x-request-outcome'], headers['x-should-retry']]).toEqual([
      'unknown',
      undefined,
    ]);
  });

  it('gives up on a recover that hangs, and says so', async () => {
    const clock = manualClock();
    let asked = false;
    const recover = () => new Promise<never>(() => (asked = true));
    const { post, logger } = await start({ clock, recover });
    const retried = post();
    await expect.poll(() => asked).toBe(true);
    await clock.advance('10s');
    expect((await retried).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
    expect(logger.lines).toContainEqual(
      expect.objectContaining({ err: expect.objectContaining({ code: 'TIMEOUT' }) }),
    );
  });

  describe('with idempotent: true', () => {
    it('runs again, one retry at a time, and then replays', async () => {
      const { opened, open } = gate();
      const app = await start({ idempotent: true }, (run) =>
        opened.then(() => ({ json: { run } })),
      );
      const rerun = app.post();
      await expect.poll(app.runs).toBe(2);
      expect((await app.post()).status).toBe(409);
      open();
      expect([(await rerun).json, (await app.post()).json]).toEqual([{ run: 2 }, { run: 2 }]);
    });

    it('lets no call in that run end as not run', async () => {
      const app = await start({ idempotent: true }, async () => ({
        json: { outcome: await outcomeOfRejection() },
      }));
      expect((await app.post()).json.outcome).toBe('unknown');
      expect((await app.post('new')).json.outcome).toBe('not-run');
    });

    it('does not pass off a refusal in that run as the whole story', async () => {
      const app = await start({ idempotent: true }, () => Promise.reject(new Refusal('No funds.')));
      const marked = { status: 422, headers: { 'x-request-outcome': 'unknown' } };
      expect([await app.post(), await app.post()]).toMatchObject([marked, marked]);
      expect(app.runs()).toBe(2);
    });

    it('stays in doubt when that run answers 429', async () => {
      const app = await start({ idempotent: true }, async (run) =>
        run === 2 ? { status: 429, json: {} } : { json: { outcome: await outcomeOfRejection() } },
      );
      expect((await app.post()).status).toBe(429);
      expect((await app.post()).json.outcome).toBe('unknown');
    });

    it.each([
      [{ state: 'done', value: { body: { outcome: 'found' } } }, 'found'],
      [{ state: 'absent' }, 'not-run'],
      [{ state: 'unsure' }, 'unknown'],
    ] as const)('asks recover first, which says %o', async (verdict, outcome) => {
      const app = await start({ idempotent: true, recover: () => verdict }, async () => ({
        json: { outcome: await outcomeOfRejection() },
      }));
      expect((await app.post()).json).toEqual({ outcome });
    });
  });
});
