import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { deadline, shed as shedOnExpress } from 'trysail/express';
import { manualClock } from 'trysail/testing';
import { describe, expect, it } from 'vitest';
import type { Priority } from '../../src/core/call.js';
import { type ShedOptions, shed } from '../../src/server/shed/index.js';
import { gate, quietLogger, send } from '../server/support/requests.js';
import { visit } from './support/exchange.js';
import { listen } from './support/express.js';
import { loadOn, SimulatedService } from './support/simulation.js';

type Request = { priority?: Priority; skip?: boolean };

/** One slot, which the first request holds until `free` is called. */
function occupied(options: ShedOptions<Request> = {}) {
  const clock = manualClock();
  const middleware = shed<Request>({
    clock,
    min: 1,
    max: 1,
    priority: (request) => request.priority,
    ...options,
  });
  const held = gate();
  const first = visit(middleware, () => held.opened, {});
  const free = () => held.open();
  const ran: string[] = [];
  const ask = (name: string, request: Request = {}) =>
    visit(middleware, () => void ran.push(name), request);
  return { clock, middleware, stats: () => middleware.controls.stats(), first, free, ran, ask };
}

describe('when every slot is taken', () => {
  it('answers 503, marked as not run, after maxWait', async () => {
    const { clock, ask, ran, stats } = occupied();
    const { answer } = ask('late');
    await clock.advance(499);
    expect(stats()).toMatchObject({ running: 1, queued: 1, rejected: 0 });
    await clock.advance(1);
    expect(await answer).toMatchObject({
      status: 503,
      headers: { 'x-request-outcome': 'not-run', 'retry-after': '1' },
    });
    expect([ran, clock.pendingTimers()]).toEqual([[], 0]);
  });

  it('refuses sooner while overload lasts', async () => {
    const { clock, ask, stats } = occupied();
    const rejectedAfter = async (wait: number): Promise<number> => {
      ask('late');
      await clock.advance(wait);
      return stats().rejected;
    };
    expect([await rejectedAfter(500), await rejectedAfter(50)]).toEqual([1, 2]);
    await clock.advance('1s');
    expect(await rejectedAfter(499)).toBe(2);
  });

  it('serves by priority, and then in order', async () => {
    const { ask, ran, free } = occupied();
    const visits = [
      ask('low', { priority: 'low' }),
      ask('a'),
      ask('b'),
      ask('high', { priority: 'high' }),
    ];
    free();
    await Promise.all(visits.map(({ answer }) => answer));
    expect(ran).toEqual(['high', 'a', 'b', 'low']);
  });

  it('serves the newest first once the line has stood for half of maxWait', async () => {
    const { clock, ask, ran, free } = occupied();
    const old = ask('old');
    await clock.advance(260);
    ask('new');
    free();
    await old.answer;
    expect(ran).toEqual(['new', 'old']);
  });

  it('makes room in a full line only for a higher priority', async () => {
    const { ask, free } = occupied({ queued: 1 });
    const visits = [ask('low', { priority: 'low' }), ask('normal'), ask('another')];
    free();
    const answers = await Promise.all(visits.map(({ answer }) => answer));
    expect(answers.map(({ status }) => status)).toEqual([503, 200, 503]);
  });

  it('never runs a waiting request whose client has left', async () => {
    const { ask, ran, free } = occupied();
    ask('gone').leave();
    free();
    await ask('next').answer;
    expect(ran).toEqual(['next']);
  });

  it('keeps the slot of a handler whose client has left, but not for ever', async () => {
    const { clock, first, stats } = occupied();
    first.leave();
    await clock.advance('9s');
    expect(stats().running).toBe(1);
    await clock.advance('1s');
    expect(stats().running).toBe(0);
  });

  it('lets skipped requests by, and survives hooks that throw', async () => {
    const logger = quietLogger();
    const priority = () => 'urgent' as never;
    const { ask, free, middleware } = occupied({
      logger,
      priority,
      skip: (request) => request.skip === true,
    });
    expect((await ask('health', { skip: true }).answer).status).toBe(200);
    const { answer } = ask('odd');
    free();
    expect((await answer).status).toBe(200);
    expect(logger.messages).toHaveLength(1);
    expect(middleware.controls.stats()).toMatchObject({ running: 0, queued: 0, admitted: 2 });
  });

  it("runs a request that waited in its own caller's context", async () => {
    const { middleware, free } = occupied();
    const storage = new AsyncLocalStorage<number>();
    const visits = [201, 202].map((id) =>
      storage.run(id, () => visit(middleware, () => storage.getStore(), {})),
    );
    free();
    expect(await Promise.all(visits.map(({ answer }) => answer))).toEqual([
      { status: 201 },
      { status: 202 },
    ]);
  });
});

describe('with its defaults, in simulation', () => {
  function simulate(workers: number) {
    const clock = manualClock();
    const service = new SimulatedService(clock, workers, 50, 'exponential');
    const middleware = shed({ clock });
    const offer = loadOn(
      clock,
      async () => (await visit(middleware, service.work, {}).answer).status === 200,
    );
    return { service, offer, stats: () => middleware.controls.stats() };
  }

  it('keeps goodput and latency at three times capacity, as that halves and returns', async () => {
    const { service, offer } = simulate(10);
    await offer(100, 5);
    for (const workers of [10, 5, 10]) {
      service.workers = workers;
      await offer(600, 8);
      const { goodput, p99 } = await offer(600, 15);
      expect(goodput).toBeGreaterThan(0.9 * service.capacity);
      expect(p99).toBeLessThan(500);
    }
  });

  it('rides out a burst', async () => {
    const { offer, stats } = simulate(Infinity);
    await offer(50_000, 0.01);
    await offer(1, 2);
    expect(stats()).toMatchObject({
      rejected: 0,
      queued: 0,
      admitted: expect.toSatisfy((count) => count > 400),
    });
  });

  it('sheds nothing below capacity, from its first request', async () => {
    const { offer, stats } = simulate(40);
    await offer(600, 30);
    expect(stats().rejected).toBe(0);
  });
});

describe('handlers that wait and then compute', () => {
  /** Twelve callers never come near the limit, as when the rest cannot get a connection accepted. */
  async function limitAfterSlowdown(slowIn: 'waiting' | 'computing'): Promise<number> {
    const clock = manualClock();
    let now = 0;
    const middleware = shed({ clock: { ...clock, now: () => now } });
    const handler = (cost: number) => () => nextTurn().then(() => void (now += cost));
    for (let call = 0; call < 40; call++) await visit(middleware, handler(5), {}).answer;
    const lowest = [middleware.controls.stats().limit];
    middleware.controls.on('limitChanged', ({ to }) => lowest.push(to));
    for (let turn = 0; turn < 12; turn++) {
      const work = handler(slowIn === 'computing' ? 5 : 0);
      const answers = Array.from({ length: 12 }, () => visit(middleware, work, {}).answer);
      if (slowIn === 'waiting') now += 60;
      await Promise.all(answers);
      await nextTurn();
    }
    return Math.min(...lowest);
  }

  it('are held to what runs once they fill the event loop', async () => {
    expect(await limitAfterSlowdown('computing')).toBeLessThanOrEqual(12);
  });

  it('let the event loop turn, though each slot is handed straight on', async () => {
    let now = 0;
    const middleware = shed({ clock: { ...manualClock(), now: () => now }, min: 1, max: 1 });
    // As behind a body parser, which reads what has already arrived over a few ticks.
    const handler = async (): Promise<void> => {
      for (let ticks = 0; ticks < 3; ticks++) await new Promise((tick) => process.nextTick(tick));
      now += 5;
    };
    const answers = Array.from({ length: 100 }, () => visit(middleware, handler, {}).answer);
    const admitted = await new Promise<number>((resolve) =>
      setImmediate(() => resolve(middleware.controls.stats().admitted)),
    );
    expect(admitted).toBeGreaterThan(2);
    expect(admitted).toBeLessThan(20);
    await Promise.all(answers);
  });

  it('keep their limit when only the wait grows', async () => {
    expect(await limitAfterSlowdown('waiting')).toBe(100);
  });
});

describe('over sockets', () => {
  it('sheds for a handler that computes, though only one runs at a time', async () => {
    const middleware = shedOnExpress();
    let ran = 0;
    const { url } = await listen([
      middleware,
      (_request, response) => {
        ran++;
        for (const until = performance.now() + 20; performance.now() < until; );
        response.json('done');
      },
    ]);
    const answers = await Promise.all(Array.from({ length: 60 }, () => send(url)));
    const shedCount = answers.filter(({ json }) => json.code === 'OVERLOADED').length;
    expect(shedCount).toBeGreaterThan(0);
    expect(ran).toBe(60 - shedCount);
    expect(middleware.stats()).toMatchObject({ running: 0, queued: 0, admitted: ran });
  });

  it('frees the slot when a stream begins', async () => {
    const middleware = shedOnExpress({ min: 1, max: 1, maxWait: 0 });
    const { url } = await listen([middleware, (_request, response) => void response.write('.')]);
    const streams = [await fetch(url), await fetch(url)];
    expect(streams.map(({ status }) => status)).toEqual([200, 200]);
  });

  it('drops a waiting request when its deadline passes', async () => {
    const clock = manualClock();
    const middleware = shedOnExpress({ clock, min: 1, max: 1 });
    const { url } = await listen([deadline({ clock, max: 20 }), middleware, () => {}]);
    send(url).catch(() => {});
    await expect.poll(() => middleware.stats().running).toBe(1);
    const waiting = send(url);
    await expect.poll(() => middleware.stats().queued).toBe(1);
    await clock.advance(20);
    expect((await waiting).status).toBe(503);
  });
});

it('refuses limits that do not fit together', () => {
  expect(() => shed({ min: 5, max: 4 })).toThrow(/shed: min \(5\) must not be above max/);
});
