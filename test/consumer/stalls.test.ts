import { expect, test } from 'vitest';
import type { Database } from '../../src/database/index.js';
import { listGroups, pauseGroup } from '../../src/events/index.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createGate, createWorld, hastyClock, LEDGER } from './world.js';

const group = async (db: Database) => (await listGroups(db))[0];

/** Moves the start of the wait back, if there is one, as stalls are timed by the database's clock. */
async function letMinutePass(db: Database): Promise<number> {
  const { rowCount } = await db.query(`
    update trysail.consumer_groups set waiting_since = waiting_since - interval '1 minute'
    where waiting_since is not null`);
  return rowCount;
}

async function nextReport(db: Database): Promise<void> {
  const before = (await group(db))?.reportedAt;
  await expect.poll(async () => (await group(db))?.reportedAt).not.toEqual(before);
}

describeWith('postgres', 'a stalled group', () => {
  const pg = usePostgres();
  type World = Awaited<ReturnType<typeof createWorld>>;

  async function expectStall({ db, logged }: World): Promise<void> {
    await nextReport(db);
    await nextReport(db);
    expect(await group(db)).toMatchObject({ stalledSince: undefined });
    await expect.poll(() => letMinutePass(db)).toBe(1);
    expect(await group(db)).toMatchObject({ stalledSince: expect.any(Date) });
    const stalls = () => logged.filter(({ message }) => message.includes('stalled'));
    await expect.poll(stalls).not.toEqual([]);
    await nextReport(db);
    expect(stalls()).toMatchObject([{ fields: LEDGER }]);
  }

  test('is reported while a handler hangs, and not once it returns', async () => {
    const world = await createWorld(await pg.open());
    const gate = createGate();
    const deposited: typeof record = (event, tx) => gate.pass().then(() => record(event, tx));
    await world.start({ clock: hastyClock, handlerTimeout: '1h', handlers: { deposited } });
    await world.send(world.producer.event('a', 1));
    await gate.reached;

    await expectStall(world);

    gate.open();
    await expect.poll(() => group(world.db)).toMatchObject({ stalledSince: undefined });
  });

  test('is reported for a gap that never fills, until it is paused', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start({ clock: hastyClock });
    await world.send(...world.producer.events('a', [1, 2]).slice(1));
    await ledger.idle();

    await expectStall(world);

    await pauseGroup(world.db, LEDGER);
    expect(await group(world.db)).toMatchObject({ stalledSince: undefined });
  });

  test('is reported when no transaction can ever begin its work', async () => {
    const world = await createWorld(await pg.open());
    await world.start({ clock: hastyClock });
    await world.db.query(`
      create function fail() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
      create trigger full_disk before update on trysail.cursors execute function fail()`);
    await world.send(world.producer.event('a', 1));

    await expectStall(world);
  });

  test('is not one that has nothing to do', async () => {
    const world = await createWorld(await pg.open());
    const ledger = await world.start({ clock: hastyClock });
    await world.send(world.producer.event('a', 1));
    await ledger.idle();

    for (let reports = 0; reports < 3; reports++) await nextReport(world.db);

    expect(await letMinutePass(world.db)).toBe(0);
  });

  test('is not one whose other keys go on', async () => {
    const world = await createWorld(await pg.open());
    await world.start({ clock: hastyClock });
    await world.send(...world.producer.events('a', [1, 2]).slice(1));
    await expect.poll(() => letMinutePass(world.db)).toBe(1);

    await world.send(world.producer.event('b', 1));

    await expect.poll(() => group(world.db)).toMatchObject({ stalledSince: undefined, parked: 1 });
  });
});
