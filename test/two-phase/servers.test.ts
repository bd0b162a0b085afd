import { expect, it, onTestFinished, vi } from 'vitest';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { latch } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';
import { CREATE_ACCOUNTS, transfer } from './bank.js';
import { MOVED, setUpBanks } from './fixture.js';

const MANUAL = { recoveryInterval: '1h', abandonAfter: '1h', timeout: '1m' } as const;
const HOUR = 3_600_000;

describeWith('postgres', 'twoPhaseCommit, as servers change', () => {
  const postgres = usePostgres();

  it('counts a standby as unreachable, and commits there once it is promoted', async () => {
    const banks = await setUpBanks(postgres);
    const primary = await startPostgres();
    onTestFinished(() => primary.stop());
    await queryOnce(primary.url, CREATE_ACCOUNTS);
    const standby = await startPostgres({ standbyOf: primary.url });
    onTestFinished(() => standby.stop());
    const proxy = await startFaultProxy({ target: primary.url });
    onTestFinished(() => proxy.stop());

    // West is prepared, and goes out of reach before it hears of the commit.
    const first = await banks.open(
      { ...banks.direct, west: proxy.url },
      { ...MANUAL, retryFor: 0 },
    );
    proxy.loseReply({ to: 'commit prepared', deliverAfter: '1h' });
    const id = await first.coordinator.transaction(transfer());
    await first.close();
    const [{ lsn } = {}] = await queryOnce(primary.url, 'select pg_current_wal_lsn()::text as lsn');
    await expect
      .poll(() => queryOnce(standby.url, 'select where pg_last_wal_replay_lsn() >= $1', [lsn]))
      .toHaveLength(1);
    await primary.kill();

    const { coordinator } = await banks.open(
      { ...banks.direct, west: standby.url },
      { ...MANUAL, abandonAfter: 0, retention: '1ms' },
    );
    const error = await coordinator.recover().catch((thrown) => thrown);
    expect(await coordinator.decisionOf(id)).toBe('commit');
    expect(error).toMatchObject({ code: 'DATABASE_UNAVAILABLE' });
    expect((await coordinator.list()).unreachable).toMatchObject([{ participant: 'west' }]);

    await queryOnce(standby.url, 'select pg_promote()');
    await coordinator.recover();
    expect([await banks.read(banks.direct.east), await banks.read(standby.url)]).toEqual([
      { total: 990, prepared: 0, transfers: [id] },
      { total: 1010, prepared: 0, transfers: [id] },
    ]);
  });

  it.for([HOUR, -HOUR])("is unmoved when the process's clock steps by %i ms", async (step) => {
    const banks = await setUpBanks(postgres);
    const options = { ...MANUAL, abandonAfter: '30m', retention: '30m' } as const;
    const { coordinator, east } = await banks.open(banks.proxied, options);
    const other = await banks.open(banks.direct, options);
    const resume = latch();
    const filling = Array.from({ length: 4 }, () => east.transaction(() => resume.opened));
    const moved = coordinator.transaction(transfer());
    await expect.poll(() => east.stats().waiting).toBe(1);

    // The step comes while it waits for a connection, and recovery looks while it is undecided.
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + step, shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    await other.db.transaction(async (tx) => {
      await tx.query('lock trysail.two_phase_decision in share mode');
      resume.open();
      await expect.poll(async () => (await banks.state()).prepared).toBe(2);
      const { transactions } = await other.coordinator.list();
      expect(transactions.map(({ age }) => age >= 0 && age < HOUR / 2)).toEqual([true]);
    });
    const [id] = await Promise.all([moved, ...filling]);
    await other.coordinator.recover();
    expect([await banks.state(), await coordinator.decisionOf(id)]).toEqual([MOVED, 'commit']);
  });
});
