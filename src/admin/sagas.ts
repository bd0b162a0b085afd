import type { Database } from '../database/types.js';
import { notFoundError } from '../sagas/errors.js';
import { getSaga } from '../sagas/operator/get-saga.js';
import type { SagaDetails } from '../sagas/operator/views.js';

/** A saga that must be there. */
export async function readSaga(db: Database, id: string): Promise<SagaDetails> {
  const saga = await getSaga(db, id);
  if (!saga) throw notFoundError(id);
  return saga;
}
