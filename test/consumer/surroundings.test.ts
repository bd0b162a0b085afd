import { setTimeout as pause } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { outboxSchema, startReplica } from '../../src/events/index.js';
import { relayFor } from '../brokers/support.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { accounts } from './bank.js';
import { collect, createGate, createWorld, stopAfterTest } from './world.js';

const HOUR = 3_600_000;
const deposit = { key: 'a', type: 'deposited', data: { amount: 1 } } as const;

function stepClock(by: number): void {
  const { now } = Date;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + by);
  onTestFinished(() => spy.mockRestore());
}

describeWith('postgres', 'a consumer and its surroundings', () => {
  const pg = usePostgres();

  async function setUp() {
    const world = await createWorld(await pg.open());
    const { db, broker } = world;
    await db.ensure(outboxSchema);
    const publish = (count = 1) =>
      db.transaction((tx) => accounts.publishMany(tx, Array(count).fill(deposit)));
    const age = () => db.query("update trysail.outbox set queued_at = now() - interval '1 hour'");
    return { ...world, publish, age, startRelay: () => relayFor({ db, broker }) };
  }

  test.each([
    ['stopped', 'select'],
    [
      'died',
      `insert into trysail.outbox_relay (owner, expires_at) values (gen_random_uuid(), now())
       on conflict (singleton) do update set owner = excluded.owner`,
    ],
  ])('idle waits while the lease passes on from a relay that has %s', async (_, leftBehind) => {
    const world = await setUp();
    const first = await world.startRelay();
    await first.idle();
    await first.stop();
    await world.db.query(leftBehind);
    await world.publish();
    await world.age();
    const ledger = await world.start();

    const atIdle = ledger.idle().then(world.applied);
    await Promise.race([atIdle, pause(300)]);
    await world.startRelay();

    expect(await atIdle).toEqual({ a: [1] });
  });

  test('idle does not wait for an outbox that has no relay', async () => {
    const world = await setUp();
    await world.publish();
    await world.age();

    await expect((await world.start()).idle()).resolves.toBeUndefined();
  });

  test.each([HOUR, -HOUR])('delays are true when the process’s clock steps by %i', async (step) => {
    const world = await setUp();
    const ledger = await world.start();
    const handled = collect(ledger, 'handled');
    await world.publish();
    await world.db.query("update trysail.outbox set published_at = now() - interval '10 minutes'");
    stepClock(step);

    const ages: number[] = [];
    (await world.startRelay()).on('sent', ({ age }) => ages.push(age));
    await ledger.idle();

    const minutes = [...ages, handled[0]?.delay].map((delay = 0) => Math.round(delay / 60_000));
    expect(minutes).toEqual([10, 10]);
  });

  test('a replica is not ready early when the process’s clock steps back', async () => {
    const world = await setUp();
    await world.publish(20);
    await (await world.startRelay()).idle();
    const gate = createGate();
    const reduce = (count: number | undefined = 0) =>
      gate.pass().then(() => pause(20).then(() => count + 1));
    const replica = stopAfterTest(await startReplica({ ...world.common, batch: 1, reduce }));
    stepClock(-HOUR);

    const atReady = replica.ready().then(() => replica.get('a'));
    // Past the allowance for a producer's clock.
    await pause(1100);
    gate.open();

    expect(await atReady).toBe(20);
  });
});
