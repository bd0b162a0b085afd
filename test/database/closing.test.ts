import { expect, it, onTestFinished } from 'vitest';
import { upkeepOf } from '../../src/database/shares.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import {
  ADD_NOTE,
  CREATE_NOTES,
  failureOf,
  latch,
  notes,
  quietLogger,
  sessions,
} from './helpers.js';

describeWith('postgres', 'waits that must end', () => {
  const postgres = usePostgres();

  async function behindProxy() {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    const clock = manualClock();
    return {
      proxy,
      clock,
      db: await postgres.open({ url: proxy.url, clock, logger: quietLogger() }),
    };
  }

  it('rolls back what is still open at closeTimeout, and fails those who wait', async () => {
    const url = await postgres.createDatabase();
    const [clock, logger] = [manualClock(), quietLogger()];
    const observer = await postgres.open({ url });
    const db = await postgres.open({ url, clock, logger, maxConnections: 2, connectTimeout: '1h' });
    await db.query(CREATE_NOTES);
    const hung = failureOf(
      db.transaction((tx) => tx.query(ADD_NOTE, [1]).then(() => latch().opened)),
    );
    const slow = failureOf(db.query('select pg_sleep(600)'));
    const waiting = failureOf(db.query(ADD_NOTE, [2]));
    const working = () =>
      sessions(observer, `wait_event = 'PgSleep' or state = 'idle in transaction'`);
    await expect.poll(working).toBe(2);

    const closing = db.close();
    await clock.advance('10s');
    await closing;
    expect(await hung).toMatchObject({ code: 'DATABASE_CLOSED', outcome: 'not-run' });
    expect(await waiting).toMatchObject({ code: 'DATABASE_CLOSED', outcome: 'not-run' });
    expect(await slow).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
    expect(logger.warn).toHaveBeenCalledOnce();
    await expect.poll(working).toBe(0);
    expect(await notes(observer)).toEqual([]);
  });

  it('closes by closeTimeout while queries, hints and new connections all go unanswered', async () => {
    const { proxy, clock, db } = await behindProxy();
    proxy.blackHole();
    const failures = [db, db, upkeepOf(db)].map((each) => failureOf(each.query('select')));
    db.listen('work', () => {});
    db.notify('work');
    await clock.advance('1s');
    const closing = db.close();
    await clock.advance('10s');
    await closing;
    expect((await Promise.all(failures)).map(({ outcome }) => outcome)).toEqual([
      'unknown',
      'not-run',
      'not-run',
    ]);
  });

  it('lets the process exit once it has closed, though attempts to connect go unanswered', async () => {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    const script = new URL('scripts/silent-closer.ts', import.meta.url);
    const child = startChild(script, { args: [proxy.url] });
    onTestFinished(() => child.stop());
    await child.message();
    proxy.blackHole();
    child.send('close');
    expect(await child.exited).toEqual({ code: 0, signal: null });
  });

  it('fails callers soon once the server is known to be silent, and serves them when it is back', async () => {
    const { proxy, clock, db } = await behindProxy();
    proxy.blackHole();
    const first = [db, db].map((each) => failureOf(each.query('select')));
    await clock.advance('10s');
    await Promise.all(first);

    for (let asked = 0; asked < 100; asked++) {
      const next = [db, upkeepOf(db)].map((each) => failureOf(each.query('select')));
      await clock.advance('250ms');
      for (const error of await Promise.all(next)) {
        expect(error).toMatchObject({ code: 'DATABASE_UNAVAILABLE', outcome: 'not-run' });
      }
    }
    expect(proxy.stats().accepted).toBeLessThan(8);
    proxy.heal();
    expect((await db.query('select')).rowCount).toBe(1);
  });
});
