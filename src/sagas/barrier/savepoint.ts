import type { Queryable } from '../../database/types.js';

/** Runs `work` in a savepoint of any caller's transaction, and takes it back if it throws. */
export async function inSavepoint<Result>(
  tx: Queryable,
  work: () => Promise<Result>,
): Promise<Result> {
  await tx.query('savepoint trysail_barrier');
  try {
    const result = await work();
    await tx.query('release savepoint trysail_barrier');
    return result;
  } catch (error) {
    // These fail only if the transaction is already lost, which `error` explains better.
    await tx
      .query('rollback to savepoint trysail_barrier')
      .then(() => tx.query('release savepoint trysail_barrier'))
      .catch(() => {});
    throw error;
  }
}
