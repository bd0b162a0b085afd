import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../src/database/index.js';

const MB = 2 ** 20;
const directory = mkdtempSync(join(tmpdir(), 'trysail-log-'));
afterAll(() => rmSync(directory, { recursive: true }));

/** Fills the log as rows would, in a fraction of the time. */
const WRITE_TO_LOG = `select pg_logical_emit_message(true, 'test', repeat('x', ${2 * MB}))`;

const MEASURE = `
  select (pg_current_wal_insert_lsn() - '0/0')::float8 as written,
    (select sum(size)::float8 from pg_ls_waldir()) as kept`;

it.for([
  ['in memory', { memory: true }],
  ['on disk', { directory }],
] as const)("the embedded engine's log levels off %s", async ([, source]) => {
  const db = await openDatabase(source);
  onTestFinished(() => db.close());
  let log = { written: 0, kept: 0 };
  while (log.written < 200 * MB) {
    await db.transaction((tx) => tx.query(WRITE_TO_LOG));
    [log] = (await db.query(MEASURE)).rows as [typeof log];
    expect(log.kept / MB).toBeLessThanOrEqual(128);
  }
});
