import { expect, it } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { transfer } from './bank.js';
import { MOVED, setUpBanks, UNTOUCHED } from './fixture.js';

/** The request lands, and the coordinator never hears back. */
const after = (to: string) => ({ to, hang: true });
/** The request never lands. */
const before = (to: string) => ({ to, hang: true, deliverAfter: '1h' as const });

const PREPARE = 'prepare transaction';
const DECIDE = 'insert into trysail.two_phase_decision';
const COMMIT = 'commit prepared';
const ROLLBACK = 'rollback prepared';
const PATIENT = { abandonAfter: '1h', timeout: '1h' } as const;
const EAGER = { abandonAfter: 0, recoveryInterval: 20 } as const;

const points = [
  {
    point: 'in the middle of the work',
    traps: { west: after('update account') },
    left: UNTOUCHED,
    end: UNTOUCHED,
  },
  {
    point: 'before any PREPARE',
    traps: { east: before(PREPARE), west: before(PREPARE) },
    left: UNTOUCHED,
    end: UNTOUCHED,
  },
  {
    point: 'between the PREPAREs',
    traps: { east: after(PREPARE), west: before(PREPARE) },
    left: { ...UNTOUCHED, prepared: 1 },
    end: UNTOUCHED,
  },
  {
    point: 'before the decision',
    traps: { log: before(DECIDE) },
    left: { ...UNTOUCHED, prepared: 2 },
    end: UNTOUCHED,
  },
  {
    point: 'after the decision',
    traps: { east: before(COMMIT), west: before(COMMIT) },
    left: { ...UNTOUCHED, prepared: 2 },
    end: MOVED,
  },
  {
    point: 'between the COMMITs',
    traps: { west: before(COMMIT) },
    left: { east: 990, west: 1000, prepared: 1 },
    end: MOVED,
  },
  { point: 'after the last COMMIT', traps: { west: after(COMMIT) }, left: MOVED, end: MOVED },
];

describeWith('postgres', 'two-phase commit with real processes', () => {
  const postgres = usePostgres();

  it.each(points)(
    'is atomic when the coordinator is killed $point',
    async ({ traps, left, end }) => {
      const banks = await setUpBanks(postgres);
      const child = await banks.spawn(banks.proxied, PATIENT);
      const set = Object.entries(traps).map(([name, trap]) => {
        const proxy = banks.proxies[name as keyof typeof banks.proxies];
        proxy.loseReply(trap);
        return proxy;
      });
      child.send(1);
      await expect.poll(() => set.every((proxy) => proxy.stats().repliesLost === 1)).toBe(true);
      await expect.poll(() => banks.state()).toEqual(left);
      await child.kill();
      await Promise.all(set.map((proxy) => proxy.stop()));
      const { coordinator } = await banks.open(banks.direct, EAGER);
      await expect.poll(() => banks.state()).toEqual(end);
      await coordinator.stop();
      // No lock is left either.
      await (await banks.open(banks.direct, PATIENT)).coordinator.transaction(transfer());
    },
  );

  it('is atomic when recovery is itself killed halfway, and the server too', async () => {
    const banks = await setUpBanks(postgres);
    const first = await banks.spawn(banks.proxied, PATIENT);
    banks.proxies.log.loseReply(before(DECIDE));
    first.send(1);
    await expect.poll(() => banks.proxies.log.stats().repliesLost).toBe(1);
    await first.kill();
    banks.proxies.west.loseReply(before(ROLLBACK));
    const second = await banks.spawn(banks.proxied, EAGER);
    await expect.poll(() => banks.proxies.west.stats().repliesLost).toBe(1);
    await second.kill();
    await postgres.server.kill();
    await postgres.server.start();
    expect(await banks.state()).toEqual({ ...UNTOUCHED, prepared: 1 });
    await banks.open(banks.direct, { abandonAfter: '1h' });
    await expect.poll(() => banks.state()).toEqual(UNTOUCHED);
  });

  it('does not let a frozen coordinator commit what recovery has aborted', async () => {
    const banks = await setUpBanks(postgres);
    const child = await banks.spawn(banks.proxied, PATIENT);
    banks.proxies.log.blackHole();
    child.send(1);
    await expect.poll(() => banks.state()).toEqual({ ...UNTOUCHED, prepared: 2 });
    child.freeze();
    const { coordinator } = await banks.open(banks.direct, { ...EAGER, retention: 1 });
    await expect.poll(() => banks.state()).toEqual(UNTOUCHED);
    await coordinator.recover();
    banks.proxies.log.heal();
    child.thaw();
    expect(await child.message()).toEqual({ code: 'TWO_PHASE_ABANDONED' });
    expect(await banks.state()).toEqual(UNTOUCHED);
  });

  it('conserves money under load, while coordinators and the server are killed', async () => {
    const banks = await setUpBanks(postgres);
    const options = { abandonAfter: 300, recoveryInterval: 100 };
    const confirmed: string[] = [];
    for (const victim of ['coordinator', 'server', 'coordinator']) {
      const child = await banks.spawn(banks.direct, options);
      const commits = () => child.messages.flatMap(({ id }) => id ?? []);
      child.send(3000);
      await expect.poll(() => commits().length).toBeGreaterThan(30);
      if (victim === 'server') await postgres.server.kill().then(() => postgres.server.start());
      await child.kill();
      confirmed.push(...commits());
    }
    await banks.open(banks.direct, options);
    await expect
      .poll(async () => {
        const [east, west] = await Promise.all([
          banks.read(banks.direct.east),
          banks.read(banks.direct.west),
        ]);
        const lost = confirmed.filter((id) => !east.transfers.includes(id));
        const agree = east.transfers.join() === west.transfers.join();
        return {
          total: east.total + west.total,
          prepared: east.prepared + west.prepared,
          agree,
          lost,
        };
      })
      .toEqual({ total: 2000, prepared: 0, agree: true, lost: [] });
  });
});
