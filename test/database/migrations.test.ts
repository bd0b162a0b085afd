import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import {
  defineSchema,
  installedVersion,
  migrationSql,
  openDatabase,
} from '../../src/database/index.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';

const FIRST = 'create table trysail.thing (id int); insert into trysail.thing values (1);';
const SECOND = 'alter table trysail.thing add label text -- a closing comment';
const older = defineSchema('things', [FIRST]);
const newer = defineSchema('things', [FIRST, SECOND]);
const other = defineSchema('other-things', ['create table trysail.other_thing (id int)']);
const THINGS = 'select * from trysail.thing';

describeWith('postgres', 'migrations', () => {
  // The strictest default, under which a waiter's snapshot would miss the winner's work.
  const postgres = usePostgres({
    password: 'hunter2',
    settings: { default_transaction_isolation: 'serializable' },
  });

  it('apply once when ten instances start together', async () => {
    const url = await postgres.createDatabase();
    const instances = await Promise.all(Array.from({ length: 10 }, () => postgres.open({ url })));
    const applied: string[] = [];
    for (const db of instances) db.on('migrated', (event) => applied.push(event.feature));
    await Promise.all(instances.flatMap((db) => [db.ensure(newer), db.ensure(other)]));
    expect(applied.sort()).toEqual(['other-things', 'things']);
    expect(await queryOnce(url, THINGS)).toEqual([{ id: 1, label: null }]);
  });

  it('upgrade older tables, and refuse newer ones', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    await db.ensure(older);
    await db.ensure(newer);
    expect(await installedVersion(db, newer)).toBe(2);
    const behind = await postgres.open({ url });
    await expect(behind.ensure(older)).rejects.toMatchObject({ code: 'SCHEMA_TOO_NEW' });
  });

  it('leave nothing behind when one fails, and can be tried again', async () => {
    const db = await postgres.open();
    const needy = defineSchema('things', [FIRST, 'select from missing']);
    await expect(db.ensure(needy)).rejects.toMatchObject({ code: '42P01' });
    expect(await installedVersion(db, needy)).toBe(0);
    await db.query('create table missing ()');
    await db.ensure(needy);
    expect(await installedVersion(db, needy)).toBe(2);
  });

  it("change nothing under 'verify', and accept the printed SQL", async () => {
    const db = await postgres.open({ migrate: 'verify' });
    await expect(db.ensure(newer)).rejects.toMatchObject({ code: 'MIGRATION_NEEDED' });
    await db.query(migrationSql(older));
    await expect(db.ensure(newer)).rejects.toThrow('migrationSql(schema, 1)');
    await db.query(migrationSql(newer, 1));
    await db.ensure(newer);
    expect(migrationSql(newer, 2)).toBe('');
  });

  it('run for transactions that have filled the pool, and survive their rollback', async () => {
    const db = await postgres.open({ maxConnections: 1 });
    const first = db.transaction(async (tx) => {
      await tx.ensure(newer);
      await tx.query('insert into trysail.thing values (2)');
      throw new Error('no');
    });
    await Promise.all([expect(first).rejects.toThrow('no'), db.ensure(newer)]);
    expect((await db.query(THINGS)).rowCount).toBe(1);
  });

  it("run as the role that the user's pool sets, which may own only the schema", async () => {
    const url = await postgres.createDatabase();
    await queryOnce(url, 'create role app; create schema trysail authorization app');
    const { hostname: host, port, pathname, password } = new URL(url);
    const database = pathname.slice(1);
    const pool = new pg.Pool({ host, port: Number(port), database, user: 'postgres', password });
    pool.on('connect', (client) => void client.query('set role app'));
    const db = await openDatabase(pool);
    onTestFinished(() => db.close().then(() => pool.end()));
    await db.ensure(newer);
    const owners = `select distinct tableowner from pg_tables where schemaname = 'trysail'`;
    expect(await queryOnce(url, owners)).toEqual([{ tableowner: 'app' }]);
  });
});
