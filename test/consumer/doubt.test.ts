import { outcomeOf, timeout } from 'trysail';
import { expect, test } from 'vitest';
import { type Broker, retryDeadLetters, SkipEvent } from '../../src/events/index.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import type { AccountEvent } from './bank.js';
import { createGate, createWorld, LEDGER } from './world.js';

const policy = timeout('1m');
const turnAway = () => Promise.reject(new Error('It is busy.'));

/** Notes, for each run of each event, how a call that is turned away ends in it. */
function createWitness() {
  const seen: Record<string, unknown[]> = {};
  async function call({ key, sequence }: AccountEvent): Promise<number> {
    const outcome = await policy.run(turnAway, { classify: () => 'not-run' }).catch(outcomeOf);
    return (seen[`${key}${sequence}`] ??= []).push(outcome);
  }
  return { seen, call };
}

/** Has a member take the group's messages and go, as one that crashes does. */
async function takeAndDrop(broker: Broker, count: number): Promise<void> {
  let taken = 0;
  const member = await broker.subscribe({
    ...LEDGER,
    prefetch: count,
    ackTimeout: 60_000,
    onMessages: (deliveries) => void (taken += deliveries.length),
  });
  await expect.poll(() => taken).toBe(count);
  await member.close();
}

describeWith('postgres', 'a call inside a handler that may have run before', () => {
  const pg = usePostgres();
  const MODES = [{ delivery: 'exactly-once' }, { delivery: 'at-least-once' }] as object[];

  test.each(MODES)('does not end not-run after a failure (%o)', async (mode) => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    async function deposited(event: AccountEvent) {
      if ((await call(event)) === 1 && event.sequence === 1) throw new Error('The reply was lost.');
    }
    const ledger = await world.start({ ...mode, handlers: { deposited } });

    await world.send(...world.producer.events('a', [1, 2]));
    await ledger.idle();

    expect(seen).toEqual({ a1: ['not-run', 'unknown'], a2: ['not-run'] });
  });

  test.each(MODES)('nor after a redelivery (%o)', async (mode) => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    await world.send(world.producer.event('a', 1));
    await takeAndDrop(world.broker, 1);

    await (await world.start({ ...mode, handlers: { deposited: call } })).idle();

    expect(seen).toEqual({ a1: ['unknown'] });
  });

  test('nor when the redelivered event is parked, and another instance runs it', async () => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    const [first = '', second = ''] = world.producer.events('a', [1, 2]);
    await world.send(second);
    await takeAndDrop(world.broker, 1);
    const parking = await world.start({ handlers: { deposited: call } });
    await expect.poll(() => parking.stats().parked).toBe(1);
    await parking.stop();

    await world.send(first);
    await (await world.start({ handlers: { deposited: call } })).idle();

    expect(seen.a2).toEqual(['unknown']);
  });

  test('nor when it is parked while its cursor is locked', async () => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    const options = { handlers: { deposited: call } };
    const [first = '', second = ''] = world.producer.events('a', [1, 2]);
    await world.send(first);
    const before = await world.start(options);
    await before.idle();
    await before.stop();
    await world.send(second);
    await takeAndDrop(world.broker, 1);
    await world.db.transaction(async (tx) => {
      await tx.query('select from trysail.cursors for update');
      const parking = await world.start(options);
      await expect.poll(() => parking.stats().parked).toBe(1);
      await parking.stop();
    });

    await (await world.start(options)).idle();

    expect(seen).toEqual({ a1: ['not-run'], a2: ['unknown'] });
  });

  test('nor after its batch was split', async () => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    async function deposited(event: AccountEvent) {
      if ((await call(event)) === 1 && event.sequence === 2) throw new Error('Not yet.');
    }
    await world.send(...world.producer.events('a', [1, 2, 3]));

    await (await world.start({ batch: 10, handlers: { deposited } })).idle();

    const twice = ['not-run', 'unknown'];
    expect(seen).toEqual({ a1: twice, a2: twice, a3: ['not-run'] });
  });

  test('nor when its parked batch is handed to another instance', async () => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    const [first = '', ...rest] = world.producer.events('a', [1, 2, 3]);
    const gate = createGate();
    async function deposited(event: AccountEvent) {
      await call(event);
      if (event.sequence < 3) return;
      await gate.pass();
      throw new Error('Not here.');
    }
    const leaving = await world.start({ batch: 10, handlers: { deposited } });
    await world.send(...rest);
    await expect.poll(() => leaving.stats().parked).toBe(2);
    await world.send(first);
    await gate.reached;
    const stopped = leaving.stop();
    gate.open();
    await stopped;

    await (await world.start({ handlers: { deposited: call } })).idle();

    expect(seen.a3).toEqual(['not-run', 'unknown', 'unknown']);
  });

  test.each(MODES)('nor after its connection was lost at COMMIT (%o)', async (mode) => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    const ledger = await world.start({ ...mode, handlers: { deposited: call } });
    await world.db.query(`
      create sequence commits;
      create function hang_up() returns trigger language plpgsql as $$ begin
        perform pg_terminate_backend(pg_backend_pid()), pg_sleep(1) where nextval('commits') = 1;
        return null;
      end $$;
      create constraint trigger at_commit after update on trysail.cursors initially deferred
        for each row when (new.sequence = 1) execute function hang_up()`);

    await world.send(world.producer.event('a', 1));
    await ledger.idle();

    expect(seen).toEqual({ a1: ['not-run', 'unknown'] });
  });

  test('nor when its dead letter is retried', async () => {
    const world = await createWorld(await pg.open());
    const { seen, call } = createWitness();
    async function deposited(event: AccountEvent) {
      if ((await call(event)) === 1) throw new SkipEvent('Later.');
    }
    const ledger = await world.start({ handlers: { deposited } });
    await world.send(world.producer.event('a', 1));
    await ledger.idle();

    await retryDeadLetters(world.db, { ...LEDGER, all: true });
    await ledger.idle();

    expect(seen).toEqual({ a1: ['not-run', 'unknown'] });
  });
});
