import { own } from '../../database/parsers.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Transaction } from '../../database/types.js';
import type { StoredJob } from './jobs.js';

// Shared, so that it never waits: the lock only tells which server process is making an attempt.
const MARK = statement(own('select pg_advisory_xact_lock_shared(hashtextextended($1::text, 0))'), {
  harmless: true,
});

const TERMINATE = own(`
  select pg_terminate_backend(pid) from pg_locks
  where locktype = 'advisory' and objsubid = 1 and pid <> pg_backend_pid()
    and database = (select oid from pg_database where datname = current_database())
    and (classid::bigint << 32 | objid::bigint) = hashtextextended($1::text, 0)`);

const attemptOf = (name: string, { number, attempts }: StoredJob): string =>
  `trysail.jobs ${number} ${attempts} ${name}`;

/** Marks the transaction in which a job's latest attempt is made. */
export function markTransaction(tx: Transaction, name: string, job: StoredJob): void {
  tx.queue(MARK, [attemptOf(name, job)]);
}

/** Ends that transaction, if it is still open. It can no longer commit, and its locks would hold up the next attempt. */
export async function endTransaction(db: Queryable, name: string, job: StoredJob): Promise<void> {
  await db.query(TERMINATE, [attemptOf(name, job)]);
}
