import { createBatcher } from '../../background/batcher.js';
import type { Lease } from '../../background/lease-store.js';
import type { Scope } from '../../core/scope.js';
import { isTransient } from '../../database/errors.js';
import { persist } from '../../database/persist.js';
import { backgroundOf, upkeepOf } from '../../database/shares.js';
import { READ_COMMITTED } from '../../database/sql.js';
import { SagaError } from '../errors.js';
import type { SagasSettings } from '../options.js';
import {
  type Checkpoint,
  queueCheckpoint,
  type SaveResult,
  saveCheckpoints,
} from '../store/checkpoints.js';
import { readSignals } from '../store/histories.js';
import type { Journal, Progress } from './journal.js';
import type { Reporter } from './reporter.js';

// Several small batches beat one large: this process runs steps while the database saves others.
const BATCH_SIZE = 32;
const BATCHES_AT_ONCE = 3;

const bytesOf = ({ entries, suspension }: Progress): number =>
  entries.reduce((sum, { result }) => sum + (result?.length ?? 0), suspension?.result?.length ?? 0);

export function leaseLostError(id: string): SagaError {
  return new SagaError(id, 'has passed to another worker.', {
    code: 'LEASE_LOST',
    outcome: 'unknown',
  });
}

/** Returns the maker of a worker's journals, whose checkpoints share commits. `scope` ends one's retries. */
export function databaseJournals(
  settings: SagasSettings,
  { counts }: Reporter,
): (lease: Lease, scope: Scope) => Journal {
  const { clock, leaseLength } = settings;
  const db = upkeepOf(settings.db);
  const checkpoints = createBatcher<Checkpoint, SaveResult>({
    size: BATCH_SIZE,
    bytesOf: ({ progress }) => bytesOf(progress),
    concurrency: BATCHES_AT_ONCE,
    shouldSplit: (error) => !isTransient(error),
    async run(batch) {
      const results = await saveCheckpoints(db, batch, leaseLength, clock.wallTime());
      counts.checkpoints += batch.length;
      counts.commits++;
      return results;
    },
  });
  const transactions = backgroundOf(settings.db);

  return ({ id, token }, scope) => {
    let revision = 0;

    return {
      async save(progress) {
        const result = await persist(clock, scope, async () => {
          const sentAt = clock.now();
          const saved = await checkpoints.add({ id, token, revision: ++revision, progress });
          // After a long pause the lease may be gone, and no step may begin on so old an answer.
          const isStale =
            saved !== 'lost' && !progress.suspension && clock.now() - sentAt > leaseLength;
          return isStale ? 'busy' : saved;
        });
        if (result === 'lost') throw leaseLostError(id);
        return result;
      },

      readSignals: (after) => persist(clock, scope, () => readSignals(db, id, after)),

      transact: (timeout, work, signal) =>
        transactions.transaction(
          async (tx) => {
            const entry = await work(tx);
            queueCheckpoint(tx, { id, token }, entry);
            return entry;
          },
          { ...READ_COMMITTED, idleTimeout: timeout + leaseLength, signal },
        ),
    };
  };
}
