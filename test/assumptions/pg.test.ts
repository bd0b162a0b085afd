import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type Database, openDatabase, transientFailureOf } from '../../src/database/index.js';
import { ADD_NOTE, CREATE_NOTES, failureOf, notes, quietLogger } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { queryOnce } from '../support/postgres.js';
import { usePostgres } from '../support/use-postgres.js';

describeWith('postgres', 'a server that has become a standby, as in a failover', () => {
  const postgres = usePostgres();

  it('is an outage for writes, and its connections are not kept', async () => {
    const { server } = postgres;
    const url = await postgres.createDatabase();
    await queryOnce(url, CREATE_NOTES);
    const primary = await postgres.open({ url });
    const mistake = primary.transaction((tx) => tx.query(ADD_NOTE, [1]), { readOnly: true });
    expect(transientFailureOf(await failureOf(mistake))).toBeUndefined();
    await primary.close();

    await server.shutDown();
    await writeFile(join(server.directory, 'data', 'standby.signal'), '');
    await server.start();
    const db = await postgres.open({ url, logger: quietLogger() });
    expect(await notes(db)).toEqual([]);
    const writes = [
      () => db.query(ADD_NOTE, [1]),
      () => db.transaction((tx) => tx.query(ADD_NOTE, [1])),
      () => db.transaction((tx) => tx.queue(ADD_NOTE, [1])),
    ];
    for (const write of writes) {
      const error = await failureOf(write());
      expect([transientFailureOf(error), error.outcome]).toEqual(['outage', 'not-run']);
      // A new connection looks the name up again, and so can find the new primary.
      expect(db.stats().connections).toBe(0);
    }

    await queryOnce(url, 'select pg_promote()');
    await db.query(ADD_NOTE, [1]);
    expect(await notes(db)).toEqual([1]);
  });
});

function testCopy(open: () => Promise<Database>): void {
  it('fails, and leaves the database usable', async () => {
    const db = await open();
    await db.query(CREATE_NOTES);
    await expect(db.query('copy note from stdin')).rejects.toThrow();
    await expect(db.transaction((tx) => tx.queue('copy note from stdin'))).rejects.toThrow();
    await db.query(`insert into note values (length('stdin'))`);
    await db.query(ADD_NOTE, [1]);
    expect(await notes(db)).toEqual([1, 5]);
  });
}

describeWith('postgres', 'COPY FROM STDIN on a server', () => {
  const postgres = usePostgres();
  testCopy(() => postgres.open({ logger: quietLogger() }));
});

describe('COPY FROM STDIN on the embedded engine', () => {
  testCopy(async () => {
    const db = await openDatabase({ memory: true });
    onTestFinished(() => db.close());
    return db;
  });
});
