import { expect, it } from 'vitest';
import { type Database, statement } from '../../src/database/index.js';
import { ADD_NOTE, notes } from './helpers.js';

/** What `db.query` does, however the database is reached. */
export function querySuite(open: () => Database): void {
  it('returns the same types', async () => {
    const moment = new Date('2026-03-04T05:06:07.089Z');
    const { rows } = await open().query(
      `select 1 as small, 9007199254740993 as big, 1.10 as exact, 0.5::float8 as rough, true as yes,
         null as nothing, $1::timestamptz as moment, $2::bytea as bytes, $3::jsonb as json,
         $4::text[] as list, $5::text as words, $6::int8 as whole`,
      [moment, Uint8Array.of(0, 255), { a: [1] }, ['x"', null], "é '); 😀", 12n],
    );
    expect(rows).toEqual([
      {
        small: 1,
        big: '9007199254740993',
        exact: '1.10',
        rough: 0.5,
        yes: true,
        nothing: null,
        moment,
        bytes: Buffer.of(0, 255),
        json: { a: [1] },
        list: ['x"', null],
        words: "é '); 😀",
        whole: '12',
      },
    ]);
  });

  it('counts rows, and answers several statements with the last', async () => {
    const db = open();
    expect((await db.query('insert into note values (1), (2)')).rowCount).toBe(2);
    expect(await db.query('delete from note; select 7 as n')).toEqual({
      rows: [{ n: 7 }],
      rowCount: 1,
    });
    expect(await db.query('')).toEqual({ rows: [], rowCount: 0 });
  });

  it('carries a value and a result of several megabytes', async () => {
    const text = 'ab€'.repeat(1_000_000);
    const { rows } = await open().query('select $1::text as text', [text]);
    expect(rows[0]?.text === text).toBe(true);
  });

  it('runs a prepared statement from many callers, and after it has failed', async () => {
    const db = open();
    const add = statement('insert into later values ($1::int) returning id');
    await db.query('drop table if exists later');
    await expect(db.query(add, [0])).rejects.toMatchObject({ code: '42P01' });
    await db.query('create table later (id int primary key)');
    await expect(db.query(add, ['x'])).rejects.toMatchObject({ code: '22P02' });
    const ids = Array.from({ length: 60 }, (_, id) => id);
    const results = await Promise.all(
      ids.map((id) => (id % 2 ? db.query(add, [id]) : db.transaction((tx) => tx.query(add, [id])))),
    );
    expect(results.map(({ rows }) => rows[0]?.id)).toEqual(ids);
  });

  it('names what is wrong with bad input, and stays usable', async () => {
    const db = open();
    const circle: Record<string, unknown> = {};
    circle.self = circle;
    await expect(db.query(undefined as never)).rejects.toThrow('takes SQL text');
    await expect(db.query(ADD_NOTE, 1 as never)).rejects.toThrow('must be an array');
    await expect(db.query(statement(ADD_NOTE), [circle])).rejects.toThrow('value for $1');
    await expect(db.query(ADD_NOTE, Array(70_000).fill(1))).rejects.toThrow('at most 65535');
    await expect(db.query('select 1\0; delete from note')).rejects.toThrow('U+0000');
    await expect(db.query('select $1::text', ['\0'])).rejects.toMatchObject({ code: '22021' });
    await expect(db.query(ADD_NOTE, [1, 2])).rejects.toMatchObject({ code: '08P01' });
    await db.query(statement(ADD_NOTE), [1]);
    expect(await notes(db)).toEqual([1]);
  });

  it('never hands on a connection with a transaction open', async () => {
    const db = open();
    await expect(db.query('begin; insert into note values (1)')).rejects.toThrow(
      'db.transaction()',
    );
    await expect(db.query('begin; select 1 / 0')).rejects.toMatchObject({ code: '22012' });
    await db.query(ADD_NOTE, [2]);
    expect(await notes(db)).toEqual([2]);
  });
}
