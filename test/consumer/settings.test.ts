import { expect, test, vi } from 'vitest';
import { outboxSchema, replicaSchema } from '../../src/events/index.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createWorld } from './world.js';

const postgres = usePostgres({ settings: { wal_level: 'logical' } });

test('retries a failed event in a database that publishes all its tables', async () => {
  const world = await createWorld(await postgres.open());
  await world.db.query('create publication everything for all tables');
  const deposited = vi.fn(record).mockRejectedValueOnce(new Error('not yet'));
  await world.start({ handlers: { deposited } });

  await world.send(...world.producer.events('a', [1, 2]));

  await expect.poll(world.applied).toEqual({ a: [1, 2] });
});

test('every table has a replica identity', async () => {
  const world = await createWorld(await postgres.open());
  await world.start();
  for (const schema of [outboxSchema, replicaSchema]) await world.db.ensure(schema);

  const { rows } = await world.db.query(`
    select relname from pg_class
    where relnamespace = 'trysail'::regnamespace and relkind = 'r'
      and relreplident <> 'f' and pg_get_replica_identity_index(oid) is null`);

  expect(rows).toEqual([]);
});
