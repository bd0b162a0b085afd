import { randomUUID } from 'node:crypto';
import { Pool } from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/database/index.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createWorld, upTo } from './world.js';

const SETTERS = `
  create function log_in(who text) returns text language sql
    as $$ select set_config('app.tenant', who, true) $$;
  create function "Enter"() returns void language plpgsql as $$ begin perform log_in('a'); end $$;
  create function mark() returns trigger language plpgsql
    as $$ begin set local app.tenant = 'a'; return null; end $$;
  create table marked (n integer);
  create trigger mark after insert on marked execute function mark();
  create view marked_view as select * from marked;
  create function passes(n integer) returns boolean language plpgsql immutable
    as $$ begin perform log_in('a'); return true; end $$;
  create table checked (n integer check (passes(n)));
  create table checked_inline (n integer check (set_config('app.tenant', 'a', true) = 'a'));
  create view inline_view as select set_config('app.tenant', 'a', true);
  create domain vetted as integer check (passes(value));
  create domain vetted_twice as vetted;
  create table typed (n vetted_twice[]);
  create function takes(n vetted) returns integer language sql as 'select 1';
  create table indexed (n integer);
  create index on indexed (passes(n));
  create table derived (n integer, ok boolean generated always as (passes(n)) stored);
  create operator ### (rightarg = integer, function = passes);
  create type mood as enum ('fine');
  create function to_mood(n integer) returns mood language sql
    as $$ select 'fine'::mood where passes(n) $$;
  create cast (integer as mood) with function to_mood as assignment;
  create table moods (m mood);
  create table commands as select 'set local app.tenant = ''a''' as command,
    'select log_in(''a'')' as question;
  create function obey() returns void language plpgsql
    as $$ begin execute (select command from commands); end $$;

  create domain positive as integer check (value > 0);
  create function is_small(n integer) returns boolean language sql immutable as 'select n < 9';
  create function touch() returns trigger language plpgsql
    as $$ declare unchecked integer; begin update ordinary set n = 1 where false; return new; end $$;
  alter table checked add unique (n);
  create table ordinary (id serial primary key, n positive check (is_small(n)),
    parent integer references checked (n), small boolean generated always as (is_small(n)) stored);
  create index on ordinary (is_small(n));
  create trigger touch before insert on ordinary for each row execute function touch()`;

const SEEN = `select coalesce(current_setting('app.tenant', true), '') as tenant,
  current_setting('app.region') as region, current_setting('app.zone') as zone, current_user as role`;

describeWith('postgres', 'handlers that share a transaction', () => {
  const pg = usePostgres();

  test.each([
    "select set_config('app.tenant', 'a', true)",
    "/* first */ SET LOCAL app.tenant = 'a'",
    "select 1; set local app.region = 'elsewhere'",
    'set local role pg_monitor',
    'select "Enter"()',
    'insert into marked_view values (1)',
    'insert into checked values (1)',
    'insert into checked_inline values (1)',
    'select * from inline_view',
    "insert into typed values ('{1}')",
    'select takes(1)',
    'insert into indexed values (1)',
    'insert into derived values (1)',
    'select ### 1',
    'insert into moods values (1)',
    'select obey()',
    "select query_to_xml(question, true, true, '') from commands",
  ])('see the pool’s settings and role, and none of another’s: %s', async (sql) => {
    const url = await pg.createDatabase();
    const role = `r${randomUUID().slice(0, 8)}`;
    await (await pg.open({ url })).query(`create role ${role} superuser; ${SETTERS}`);
    const pool = new Pool({ connectionString: url, options: '-c app.zone=z' });
    pool.on('connect', (client) => void client.query(`set app.region = 'eu'; set role ${role}`));
    const db = await openDatabase(pool);
    onTestFinished(() => db.close().then(() => pool.end()));
    const world = await createWorld(db);
    const seen: unknown[] = [];
    const deposited: typeof record = async (event, tx) => {
      seen.push((await tx.query(SEEN)).rows[0]);
      await record(event, tx);
      await tx.query('insert into ordinary (n) values (1)');
      if (event.key === '3') await tx.query(sql);
    };
    await world.send(...upTo(8).map((key) => world.producer.event(String(key), 1)));
    const options = { batch: 250, concurrency: 1, clock: manualClock() };
    const ledger = await world.start({ ...options, handlers: { deposited } });
    await ledger.idle();

    expect(seen).toEqual(Array(8).fill({ tenant: '', region: 'eu', zone: 'z', role }));
    expect(ledger.stats()).toMatchObject({ handled: 8, commits: 2, rollbacks: 0 });
  });

  test('keep what they have finished when they turn out to be slow, and then commit one by one', async () => {
    const world = await createWorld(await pg.open());
    const clock = manualClock();
    let runs = 0;
    const deposited: typeof record = async (event, tx) => {
      runs++;
      await clock.advance(600);
      await record(event, tx);
    };
    await world.send(...world.producer.events('a', upTo(6)));
    const ledger = await world.start({ batch: 250, clock, handlers: { deposited } });
    await ledger.idle();

    const sizes = 'select count(*)::integer as n from entry group by xmin order by min(amount)';
    expect((await world.db.query(sizes)).rows.map(({ n }) => n)).toEqual([2, 1, 1, 1, 1]);
    expect({ runs, ...ledger.stats() }).toMatchObject({ runs: 6, rollbacks: 0 });
  });

  test('are spread over as many transactions as with no batch', async () => {
    const world = await createWorld(await pg.open());
    let arrived = 0;
    const deposited: typeof record = async (event, tx) => {
      arrived++;
      await expect.poll(() => arrived).toBe(8);
      await record(event, tx);
    };
    await world.send(...upTo(8).map((key) => world.producer.event(String(key), 1)));
    const ledger = await world.start({ batch: 250, handlers: { deposited } });
    await ledger.idle();

    expect(ledger.stats()).toMatchObject({ handled: 8, failed: 0, rollbacks: 0 });
  });
});
