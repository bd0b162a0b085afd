import { expect, it } from 'vitest';
import { statement } from '../../src/database/index.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { describeWith } from '../support/describe-with.js';
import { throughPooler, usePostgres } from '../support/use-postgres.js';
import { CREATE_NOTES } from './helpers.js';

const find = statement('select from note where id = $1');

describeWith('postgres', 'a prepared statement', () => {
  const postgres = usePostgres({ settings: { autovacuum: 'off' } });

  it('stops scanning a table that has grown since it was planned', async () => {
    const clock = manualClock();
    const db = await postgres.open({ clock, maxConnections: 1 });
    const plan = async () =>
      JSON.stringify((await db.query(`explain execute ${find.name}(1)`)).rows);
    await db.query(`${CREATE_NOTES}; insert into note values (1); analyze note`);
    for (let run = 0; run < 10; run++) await db.query(find, [1]);
    await db.query('insert into note select generate_series(2, 20000)');
    expect(await plan()).toContain('Seq Scan');
    await clock.advance('1s');
    expect(await plan()).toContain('note_pkey');
  });

  it('does so inside a function too, and behind a pooler', async () => {
    const clock = manualClock();
    const url = await throughPooler(await postgres.createDatabase());
    const db = await postgres.open({ url, clock, maxConnections: 1 });
    await db.query(`${CREATE_NOTES}; insert into note values (1); analyze note;
      create function scans(wanted int) returns int language plpgsql as $$
      declare before int := pg_stat_get_xact_numscans('note'::regclass);
      begin
        perform from note where id = wanted;
        return pg_stat_get_xact_numscans('note'::regclass) - before;
      end $$`);
    const scans = async () => (await db.query('select scans(1)')).rows[0]?.scans;
    for (let run = 0; run < 10; run++) await scans();
    await db.query('insert into note select generate_series(2, 20000)');
    expect(await scans()).toBe(1);
    await clock.advance('1s');
    expect(await scans()).toBe(0);
  });
});
