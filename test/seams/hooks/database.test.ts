import { type Database, defineSchema, openDatabase, type Transaction } from 'trysail/database';
import { manualClock } from 'trysail/testing';
import { twoPhaseCommit } from 'trysail/two-phase';
import { beforeAll, expect, onTestFinished } from 'vitest';
import { ADD_NOTE, CREATE_NOTES, notes } from '../../database/helpers.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { describeHooks, type Hook, type Stage } from './suite.js';

describeWith('postgres', 'the database and two-phase commit', () => {
  const postgres = usePostgres({ settings: { fsync: 'off' } });
  let url: string;
  let schemas = 0;
  /** Whether the good hook has been reached. */
  let answered = false;
  beforeAll(async () => {
    url = await postgres.createDatabase();
  });

  async function open(stage: Stage) {
    const clock = manualClock();
    const { logger } = stage;
    const db = await openDatabase(url, { clock, logger, connectTimeout: '1d' });
    onTestFinished(() => db.close());
    await db.query(CREATE_NOTES);
    stage.reenter = () => db.transaction(notes);
    return { db, clock, logger };
  }

  async function coordinate(stage: Stage) {
    const { db, clock, logger } = await open(stage);
    const options = { db, participants: { db }, recoveryInterval: '1d', clock, logger } as const;
    const coordinator = await twoPhaseCommit(options);
    onTestFinished(() => coordinator.stop());
    stage.reenter = () => coordinator.transaction(({ db }) => notes(db));
    return { db, clock, coordinator };
  }

  /** Runs a transaction around the hook, and lets its time limit pass if the hook has not answered. */
  async function finish(
    stage: Stage,
    { db, clock }: { db: Database; clock: ReturnType<typeof manualClock> },
    run: (work: (tx: Transaction) => unknown) => Promise<unknown>,
  ) {
    const committed = await run(async (tx) => {
      await tx.query(ADD_NOTE, [1]);
      answered = false;
      const answer = stage.hook(tx);
      // Only the case that hangs gets the time limit, which load must not bring to the others.
      if (expect.getState().currentTestName?.endsWith('hangs') && !answered)
        void clock.advance('1m');
      return answer;
    }).then(
      () => true,
      (error) => (stage.report(error), false),
    );
    const written = await notes(db);
    expect(written).toEqual(committed ? [1, 2] : []);
    expect((await db.query('select from pg_prepared_xacts')).rowCount).toBe(0);
    return written;
  }

  const work = (name: string, play: Hook['play']): Hook => ({
    name,
    kind: 'awaited',
    good(tx: Transaction) {
      answered = true;
      return tx.query(ADD_NOTE, [2]);
    },
    nonsense: [],
    play,
  });

  const within = (
    name: string,
    wrap: (tx: Transaction, inner: (tx: Transaction) => unknown) => unknown,
  ) =>
    work(name, async (stage) => {
      const opened = await open(stage);
      return finish(stage, opened, (inner) =>
        opened.db.transaction((tx) => wrap(tx, inner), { timeout: '1s' }),
      );
    });

  const listener = (name: string, play: Hook['play']): Hook => ({
    name,
    kind: 'listener',
    good() {},
    play,
  });

  describeHooks([
    within('Database.transaction', (tx, inner) => inner(tx)),
    within('Transaction.savepoint', (tx, inner) => tx.savepoint(inner)),
    within('Transaction.lend', (tx, inner) => tx.lend(inner)),
    work('TwoPhaseCommit.transaction', async (stage) => {
      const { coordinator, ...opened } = await coordinate(stage);
      return finish(stage, opened, (inner) => coordinator.transaction(({ db }) => inner(db)));
    }),
    listener('Transaction.afterCommit', async (stage) => {
      const { db } = await open(stage);
      const ran: string[] = [];
      await db.transaction((tx) => {
        tx.afterCommit(stage.hook);
        tx.afterCommit(() => ran.push('the next hook'));
      });
      expect(ran).toEqual(['the next hook']);
    }),
    listener('Transaction.afterCommit in two-phase commit', async (stage) => {
      const { coordinator } = await coordinate(stage);
      const id = await coordinator.transaction(({ db }, id) => (db.afterCommit(stage.hook), id));
      expect(await coordinator.decisionOf(id)).toBe('commit');
    }),
    listener('Database.listen', async (stage) => {
      const { db } = await open(stage);
      let wakes = 0;
      const stops = [db.listen('work', stage.hook), db.listen('work', () => wakes++)];
      db.notify('work');
      for (const stop of stops) stop();
      expect(wakes).toBe(1);
    }),
    listener('Database.on', async (stage) => {
      const { db } = await open(stage);
      db.on('migrated', stage.hook);
      await db.ensure(defineSchema(`feature-${++schemas}`, ['select']));
    }),
    listener('TwoPhaseCommit.on', async (stage) => {
      const { coordinator } = await coordinate(stage);
      coordinator.on('committed', stage.hook);
      const id = await coordinator.transaction((_, id) => id);
      expect(await coordinator.decisionOf(id)).toBe('commit');
    }),
  ]);
});
