import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { manualClock } from '../testing/manual-clock.js';
import type { Claim, Lease, LeaseStore } from './lease-store.js';
import { LeasedWorker } from './leased-worker.js';

const LEASE = 1000;
const forever = (): Promise<never> => new Promise(() => {});

/** Items with these sizes, named `a`, `b` and so on, and workers that take them from one store. */
function setUp(sizes: number[]) {
  const clock = manualClock();
  const rows = sizes.map((bytes, at) => ({ id: 'abcdef'[at] ?? '', bytes, token: '', until: 0 }));
  const rowOf = ({ token }: Lease) => rows.find((row) => row.token === token);
  const extend = (lease: Lease, until: number) => void Object.assign(rowOf(lease) ?? {}, { until });
  let tokens = 0;

  function start(concurrency = 10) {
    const store: LeaseStore<Claim, Claim> = {
      survey: async () => ({ hasDue: true }),
      async claim({ most, bytes, held }) {
        const claimed: Claim[] = [];
        for (const row of rows) {
          if (row.until > clock.now() || held.includes(row.id)) continue;
          if (claimed.length === most || bytes <= 0) break;
          bytes -= row.bytes;
          claimed.push({
            ...Object.assign(row, { token: `${++tokens}`, until: clock.now() + LEASE }),
          });
        }
        return claimed;
      },
      load: async (claimed) => claimed,
      renew: async (leases) => leases.forEach((lease) => extend(lease, clock.now() + LEASE)),
      check: async () => new Set(rows.map(({ token }) => token)),
      expire: async (lease) => extend(lease, 0),
    };
    const told: string[] = [];
    const worker = new LeasedWorker({
      name: 'test',
      store,
      createTask(item, grow) {
        let settle: Record<'resolve' | 'reject', (value: unknown) => void>;
        const done = new Promise((resolve, reject) => (settle = { resolve, reject }));
        return {
          grow,
          finish: () => settle.resolve(extend(item, Infinity)),
          run: () => done,
          drain: (why) => void told.push(`${item.id} ${why}`),
          abort: (why) => settle.reject(told.push(`${item.id} ${why}`)),
        };
      },
      concurrency,
      budget: 100,
      pollInterval: 100,
      renewInterval: 200,
      stopTimeout: 5000,
      clock,
      logger: { info: vi.fn(), warn: vi.fn(), error: vi.fn() },
    });
    onTestFinished(async () => {
      await Promise.all([worker.stop(), clock.advance(10_000)]);
    });
    const running = () => rows.flatMap(({ id }) => (worker.taskOf(id) ? id : [])).join('');
    async function finish(id: string): Promise<void> {
      worker.taskOf(id)?.finish();
      await clock.advance(100);
    }
    return { worker, store, told, running, finish };
  }
  return { clock, start };
}

describe('a leased worker', () => {
  it('runs as many as its concurrency, and keeps their leases for as long as they take', async () => {
    const { clock, start } = setUp([1, 1, 1]);
    const [first, second] = [start(2), start(0)];
    await clock.advance(100);
    const third = start();
    await clock.advance(10 * LEASE);
    expect([first.running(), second.running(), third.running()]).toEqual(['ab', '', 'c']);
  });

  it('takes items until their bytes reach its budget', async () => {
    const { clock, start } = setUp([60, 60, 60, 1]);
    const { running, finish } = start();
    await clock.advance(500);
    expect(running()).toBe('ab');
    await finish('a');
    expect(running()).toBe('bc');
  });

  it('takes an item larger than the budget in its order, and then no other', async () => {
    const { clock, start } = setUp([1, 500, 1]);
    const { worker, running, finish } = start(1);
    await clock.advance(100);
    expect(worker.reserve()).toBe(false);
    await finish('a');
    expect(running()).toBe('b');
    const roomy = setUp([500, 1]);
    const other = roomy.start();
    await roomy.clock.advance(500);
    expect([other.running(), other.told]).toEqual(['a', []]);
  });

  it('hands back items that outgrow twice the budget, not counting the largest', async () => {
    const { clock, start } = setUp([1, 1, 1, 1]);
    const { worker, told } = start();
    await clock.advance(100);
    for (const id of 'abc') worker.taskOf(id)?.grow(150);
    expect(told).toEqual(['c memory']);
    worker.taskOf('a')?.grow(1000);
    worker.taskOf('d')?.grow(1);
    expect(told).toEqual(['c memory']);
  });

  it('loses an item whose lease it could not renew, and aborts its task', async () => {
    const { clock, start } = setUp([1]);
    const old = start();
    await clock.advance(100);
    old.store.renew = () => Promise.reject(new Error('unreachable'));
    const heir = start();
    await clock.advance(LEASE - 200);
    expect(heir.running()).toBe('');
    await clock.advance(400);
    expect([old.told, old.running(), heir.running()]).toEqual([['a lost'], '', 'a']);
  });

  it('keeps the leases of items that are slow to load', async () => {
    const { clock, start } = setUp([1]);
    start().store.load = forever;
    await clock.advance(100);
    const other = start();
    await clock.advance(5 * LEASE);
    expect(other.running()).toBe('');
  });

  it('at a stop drains its tasks, aborts those that overrun, and frees their items', async () => {
    const { clock, start } = setUp([1, 1]);
    const { worker, told, finish } = start();
    await clock.advance(100);
    const heir = start();
    const stopped = worker.stop();
    await finish('a');
    await clock.advance(4800);
    expect([told, heir.running()]).toEqual([['a stopping', 'b stopping'], '']);
    await clock.advance(300);
    await stopped;
    expect([told.at(-1), heir.running()]).toEqual(['b stopped', 'b']);
  });

  it.each([
    ['busy', [1], 6000],
    ['idle', [], 1000],
  ])('stops in time when it is %s and the store is silent', async (_, sizes, limit) => {
    const { clock, start } = setUp(sizes);
    const { worker, store } = start();
    await clock.advance(100);
    store.survey = store.renew = store.check = store.expire = forever;
    await clock.advance(500);
    const stopped = vi.fn();
    void worker.stop().then(stopped);
    await clock.advance(limit);
    expect(stopped).toHaveBeenCalled();
  });
});
