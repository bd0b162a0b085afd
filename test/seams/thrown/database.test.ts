import {
  type Database,
  openDatabase,
  type Transaction,
  transientFailureOf,
} from 'trysail/database';
import { type TwoPhaseCommit, twoPhaseCommit } from 'trysail/two-phase';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { sqlStateOf } from '../../../src/database/errors.js';
import { ADD_NOTE, CREATE_NOTES, notes, quietLogger } from '../../database/helpers.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { type Catch, describeCatches } from './suite.js';

const raise = (thrown: unknown) => (): never => {
  throw thrown;
};

/** Some of the values cannot be looked at, nor resolved with, so only their identity is compared. */
const rejectsWith = (work: Promise<unknown>, thrown: unknown): Promise<boolean> =>
  work.then(
    () => false,
    (error) => error === thrown,
  );

describeCatches([
  {
    name: 'transientFailureOf and sqlStateOf',
    async play(make) {
      expect([transientFailureOf(make()), sqlStateOf(make())]).toEqual([undefined, undefined]);
    },
  },
]);

describeWith('postgres', 'the database and two-phase commit', () => {
  const postgres = usePostgres({ settings: { fsync: 'off' } });
  const logger = quietLogger();
  let db: Database;
  let coordinator: TwoPhaseCommit<'db'>;
  beforeAll(async () => {
    db = await openDatabase(await postgres.createDatabase(), { logger, maxConnections: 1 });
    coordinator = await twoPhaseCommit({ db, participants: { db }, logger });
    await db.query(CREATE_NOTES);
  });
  beforeEach(async () => {
    logger.error.mockClear();
    await db.query('delete from note');
  });
  afterAll(() => coordinator.stop().then(() => db.close()));

  type Run = (work: (tx: Transaction) => unknown) => Promise<unknown>;

  /** The caller gets the very value, nothing is written, and nothing is left in doubt. */
  const rollsBack = (
    name: string,
    run: Run,
    fail: (tx: Transaction, thrown: unknown) => unknown,
  ): Catch => ({
    name,
    async play(make) {
      const thrown = make();
      const failing = run((tx) => tx.query(ADD_NOTE, [1]).then(() => fail(tx, thrown)));
      expect(await rejectsWith(failing, thrown)).toBe(true);
      expect(await notes(db)).toEqual([]);
      expect([db.stats().unknownCommits, coordinator.stats().doubted]).toEqual([0, 0]);
    },
  });

  const logs = (name: string, cause: (hook: () => never) => Promise<unknown>): Catch => ({
    name,
    async play(make) {
      await cause(raise(make()));
      expect(logger.error).toHaveBeenCalledOnce();
    },
  });

  const alone: Run = (work) => db.transaction(work);
  const inTwoPhases: Run = (work) => coordinator.transaction((txs) => work(txs.db));

  describeCatches([
    rollsBack('a transaction', alone, (_, thrown) => raise(thrown)()),
    rollsBack('the reason of tx.abort', alone, (tx, thrown) => {
      tx.queue('select pg_sleep(0.01)');
      tx.abort(thrown);
    }),
    rollsBack('a two-phase transaction', inTwoPhases, (_, thrown) => raise(thrown)()),
    {
      name: 'a savepoint',
      async play(make) {
        const thrown = make();
        await db.transaction(async (tx) => {
          const failing = tx.savepoint((inner) => inner.query(ADD_NOTE, [1]).then(raise(thrown)));
          expect(await rejectsWith(failing, thrown)).toBe(true);
          await tx.query(ADD_NOTE, [2]);
        });
        expect(await notes(db)).toEqual([2]);
      },
    },
    {
      name: "a value's toPostgres",
      async play(make) {
        const refused = await db
          .query(ADD_NOTE, [{ toPostgres: raise(make()) }])
          .catch((error) => error.code);
        expect(refused).toBe('INVALID_QUERY');
      },
    },
    logs('an afterCommit hook', (hook) => db.transaction((tx) => tx.afterCommit(hook))),
    logs("a coordinator's listener", (hook) =>
      coordinator.transaction(() => {}).finally(coordinator.on('committed', hook)),
    ),
  ]);
});
