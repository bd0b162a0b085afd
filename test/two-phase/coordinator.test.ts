import { expect, it, onTestFinished, vi } from 'vitest';
import { transientFailureOf } from '../../src/database/index.js';
import { twoPhaseCommit } from '../../src/two-phase/index.js';
import { failureOf, latch, quietLogger } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { startPostgres } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';
import { transfer } from './bank.js';
import { MOVED, setUpBanks, UNTOUCHED } from './fixture.js';

const DECIDE = 'insert into trysail.two_phase_decision';
/** Recovery runs only when the test calls for it. */
const MANUAL = { recoveryInterval: '1h', abandonAfter: '1h', timeout: '1m' } as const;

describeWith('postgres', 'twoPhaseCommit', () => {
  const postgres = usePostgres();

  it('commits everywhere, and only then runs hooks', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.direct, MANUAL);
    const committed = latch<unknown>();
    const atHook = latch<unknown>();
    coordinator.on('committed', committed.open);
    const id = await coordinator.transaction((txs, id) => {
      txs.east.afterCommit(() => atHook.open(coordinator.stats().committed));
      return transfer()(txs, id);
    });
    expect(await banks.state()).toEqual(MOVED);
    expect([await atHook.opened, await committed.opened]).toMatchObject([1, { id, pending: [] }]);
    expect(await coordinator.decisionOf(id)).toBe('commit');
    const idle = coordinator.transaction(transfer(), { idleTimeout: '1s' } as never);
    await expect(idle).rejects.toThrow('idleTimeout is not an option here');
    await coordinator.stop();
    await expect(coordinator.transaction(transfer())).rejects.toMatchObject({
      code: 'STOPPED',
      outcome: 'not-run',
    });
  });

  it.each([
    ['the work throws', 'select 1 / 0', false, '22012'],
    [
      'a caught SQL error turns PREPARE into ROLLBACK',
      'select 1 / 0',
      true,
      'TRANSACTION_ROLLED_BACK',
    ],
    [
      'one database refuses to prepare',
      'insert into transfer select * from transfer',
      false,
      '23505',
    ],
  ])('commits nowhere if %s', async (_, sql, caught, code) => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.direct, MANUAL);
    const hook = vi.fn();
    const failing = coordinator.transaction(async (txs, id) => {
      txs.east.afterCommit(hook);
      await transfer()(txs, id);
      await txs.west.query(sql).catch((error) => (caught ? undefined : Promise.reject(error)));
    });
    await expect(failing).rejects.toMatchObject({ code });
    expect(await banks.state()).toEqual(UNTOUCHED);
    expect([hook.mock.calls.length, coordinator.stats().aborted]).toEqual([0, 1]);
  });

  it('ends a deadlock that spans databases', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.direct, MANUAL);
    const holding = { east: latch(), west: latch() };
    const cross = (first: 'east' | 'west', second: 'east' | 'west', timeout: number) =>
      coordinator.transaction(
        async (txs) => {
          await txs[first].query('lock table account').finally(holding[first].open);
          await holding[second].opened;
          txs[second].queue('lock table account');
        },
        { timeout },
      );
    const hasty = failureOf(cross('east', 'west', 500)).finally(holding.east.open);
    await cross('west', 'east', 50_000);
    expect((await hasty).code).toBe('TIMEOUT');
    expect(await banks.state()).toEqual(UNTOUCHED);
  });

  it('commits when its pools are full of work that waits for its locks', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.direct, MANUAL);
    await Promise.all(Array.from({ length: 40 }, () => coordinator.transaction(transfer())));
    expect(await banks.state()).toEqual({ east: 600, west: 1400, prepared: 0 });
  });

  it('agrees with a recovery that races it for every decision', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.direct, MANUAL);
    await banks.open(banks.direct, { abandonAfter: 0, recoveryInterval: 1 });
    const results: unknown[] = [];
    const count = (kind: string) => results.filter((result) => result === kind).length;
    const eachHasWon = () => count('committed') > 0 && count('TWO_PHASE_ABANDONED') > 0;
    while (results.length < (eachHasWon() ? 100 : 3000)) {
      const run = coordinator.transaction(transfer());
      results.push(
        await run.then(
          () => 'committed',
          (error) => error.code,
        ),
      );
    }
    expect(eachHasWon()).toBe(true);
    expect(count('committed') + count('TWO_PHASE_ABANDONED')).toBe(results.length);
    const moved = 10 * count('committed');
    expect(await banks.state()).toEqual({ east: 1000 - moved, west: 1000 + moved, prepared: 0 });
  });

  it('rolls back a PREPARE whose reply was lost, and knows that nothing committed', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.proxied, {
      timeout: '1m',
      abandonAfter: '1s',
      recoveryInterval: 50,
    });
    banks.proxies.west.loseReply({ to: 'prepare transaction' });
    expect(transientFailureOf(await failureOf(coordinator.transaction(transfer())))).toBe('outage');
    await expect.poll(() => banks.state()).toEqual(UNTOUCHED);
  });

  it('carries on through lost replies to the decision and to a commit', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.proxied, { ...MANUAL, retryFor: '1m' });
    banks.proxies.log.loseReply({ to: DECIDE });
    banks.proxies.west.loseReply({ to: 'commit prepared' });
    await coordinator.transaction(transfer());
    expect(await banks.state()).toEqual(MOVED);
  });

  it('still empties pg_prepared_xacts when backends are terminated in the second phase', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.proxied, { ...MANUAL, retryFor: '1m' });
    const admin = await postgres.open({ url: banks.direct.west });
    banks.proxies.log.blackHole();
    const running = coordinator.transaction(transfer());
    await expect.poll(() => banks.state()).toEqual({ ...UNTOUCHED, prepared: 2 });
    // The coordinator does not learn of it until it sends the commit.
    banks.proxies.west.blackHole();
    await admin.query(`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and pid <> pg_backend_pid()`);
    banks.proxies.log.heal();
    await expect.poll(async () => (await banks.state()).east).toBe(990);
    banks.proxies.west.heal();
    await running;
    expect(await banks.state()).toEqual(MOVED);
  });

  it('says that a decision is unknown, lists it, and recovers it', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.proxied, { ...MANUAL, retryFor: 0 });
    banks.proxies.log.loseReply({ to: DECIDE });
    await expect(coordinator.transaction(transfer())).rejects.toMatchObject({
      code: 'COMMIT_UNKNOWN',
    });
    await expect
      .poll(() => coordinator.list())
      .toMatchObject({
        transactions: [{ participants: ['east', 'west'], decision: 'commit' }],
        unreachable: [],
      });
    await coordinator.recover();
    expect(await banks.state()).toEqual(MOVED);
    expect(coordinator.stats()).toMatchObject({ doubted: 1, recovered: 2, inDoubt: 0 });
  });

  it('keeps a commit past its retention until an absent participant has taken it', async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator } = await banks.open(banks.proxied, {
      ...MANUAL,
      retryFor: 0,
      retention: 1,
    });
    banks.proxies.west.loseReply({ to: 'commit prepared', deliverAfter: '1h' });
    const id = await coordinator.transaction(transfer());
    banks.proxies.west.reset();
    expect((await coordinator.list()).unreachable).toMatchObject([{ participant: 'west' }]);
    await failureOf(coordinator.recover());
    expect(await coordinator.decisionOf(id)).toBe('commit');
    banks.proxies.west.heal();
    await coordinator.recover();
    expect(await banks.state()).toEqual(MOVED);
    await coordinator.recover();
    expect(await coordinator.decisionOf(id)).toBeUndefined();
  });

  it("leaves alone what others have prepared, another decision database's too", async () => {
    const banks = await setUpBanks(postgres);
    const { coordinator, east } = await banks.open(banks.proxied, { ...MANUAL, retryFor: 0 });
    await east.query(`begin; prepare transaction 'someone else'`);
    banks.proxies.log.loseReply({ to: DECIDE });
    await failureOf(coordinator.transaction(transfer()));
    const stranger = await banks.open(
      { ...banks.direct, log: banks.direct.east },
      { abandonAfter: 0 },
    );
    await stranger.coordinator.recover();
    expect((await banks.state()).prepared).toBe(3);
  });

  it('says at the start that prepared transactions are off, or that an option is wrong', async () => {
    const plain = await startPostgres({ settings: { max_prepared_transactions: 0 } });
    onTestFinished(() => plain.stop());
    const db = await postgres.open();
    const west = await postgres.open({ url: plain.url, logger: quietLogger() });
    const start = (participants: unknown) =>
      twoPhaseCommit({ db, participants: participants as never });
    await expect(start({ east: db, west })).rejects.toThrow(
      '"west" has max_prepared_transactions = 0',
    );
    await expect(start({})).rejects.toThrow('databases by name');
    await expect(start({ "it's": db })).rejects.toThrow('must be named');
    await expect(start({ east: db, west: db })).rejects.toThrow('two names');
    await expect(start({ east: plain.url })).rejects.toThrow(
      'participants.east must be a database',
    );
  });
});
