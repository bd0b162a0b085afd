import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { openDatabase } from 'trysail/database';
import { gracefulShutdown } from 'trysail/hono';
import { defineSaga, startSagas } from 'trysail/sagas';
import { manualClock, startFaultProxy } from 'trysail/testing';
import { twoPhaseCommit } from 'trysail/two-phase';
import { expect, it, onTestFinished } from 'vitest';
import { latch, quietLogger } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { keyedRoute, startEvents } from './service.js';

/** The default `closeTimeout` of `gracefulShutdown`. */
const EACH = 15_000;
/** What the manual's grace period of 60 s leaves after `delay` and `drainTimeout`. */
const ALL = 40_000;

describeWith('postgres', 'stopping while the database is silent', () => {
  const postgres = usePostgres();

  /** Every part, with default settings, is in the middle of work when the database stops answering. */
  async function silenceService() {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    // The clock creeps while there are answers to wait for, and races once there are none.
    const clock = manualClock();
    let step = 2;
    const ticking = (async () => {
      for (; step > 0; await sleep(2)) await clock.advance(step);
    })();
    onTestFinished(() => ((step = 0), ticking));
    const environment = { clock, logger: quietLogger() };
    const db = await openDatabase(proxy.url, environment);

    const working = new Set<string>();
    const silent = latch();
    const work = (name: string) => async () => {
      working.add(name);
      await silent.opened;
    };
    const busy = defineSaga({ name: 'busy' }, async (saga) => {
      await saga.step('first', { run: work('saga') });
      await saga.transaction('second', { run: (tx) => tx.query('select').then(() => {}) });
    });
    const sagas = await startSagas({ db, sagas: [busy], ...environment });
    const coordinator = await twoPhaseCommit({ db, participants: { db }, ...environment });
    const events = await startEvents(db, { backlog: 3, handle: work('consumer'), ...environment });
    await sagas.start(busy, { id: 'one', input: undefined });
    coordinator.transaction(work('coordinator')).catch(() => {});
    const requests = [true, false].map((transaction) =>
      keyedRoute(
        db,
        { transaction, ...environment },
        work(`request ${transaction}`),
      )(`${transaction}`),
    );
    await expect.poll(() => working.size).toBe(5);
    proxy.blackHole();
    silent.open();
    step = 100;
    const { consumers, relay, broker } = events;
    const parts = {
      billing: consumers[0]!,
      shipping: consumers[1]!,
      sagas,
      coordinator,
      relay,
      broker,
      db,
    };
    const stops = Object.entries(parts).map(([name, part]) => ({
      name,
      stop: () => ('stop' in part ? part.stop() : part.close()),
    }));
    return { ...environment, stops, requests };
  }

  type Service = Awaited<ReturnType<typeof silenceService>>;

  async function timeOf({ clock }: Service, work: () => Promise<unknown>): Promise<number> {
    const startedAt = clock.now();
    await work();
    return clock.now() - startedAt;
  }

  it('ends each part within closeTimeout, however early it is stopped', async () => {
    const service = await silenceService();
    const expectInTime = async ({ name, stop }: Service['stops'][number]) =>
      expect.soft(await timeOf(service, stop), name).toBeLessThan(EACH);
    await Promise.all(service.stops.map(expectInTime));
  });

  it('ends all the parts, one after another, within the grace period', async () => {
    const service = await silenceService();
    const times: Record<string, number> = {};
    for (const { name, stop } of service.stops) times[name] = await timeOf(service, stop);
    const total = Object.values(times).reduce((sum, time) => sum + time);
    expect(total, JSON.stringify(times)).toBeLessThan(ALL);
    // The one in a transaction is told to try again. The other's effect is done, and so it is answered.
    expect(await Promise.all(service.requests)).toEqual([503, 201]);
  });

  it('leaves nothing behind under gracefulShutdown', async () => {
    const service = await silenceService();
    const { clock, logger, stops } = service;
    const server = createServer().listen(0, '127.0.0.1');
    const shutdown = gracefulShutdown(server, { close: stops, signals: [], clock, logger });
    expect(await timeOf(service, () => shutdown.stop())).toBeLessThan(5000 + ALL);
    expect(await shutdown.stop()).toEqual({ clean: true, dropped: 0, errors: [] });
  });
});
