import type { Page } from '../database/paging.js';
import type { Database } from '../database/types.js';
import { notFoundError } from '../sagas/errors.js';
import { getSaga } from '../sagas/operator/get-saga.js';
import { type ListSagasOptions, listSagas } from '../sagas/operator/list-sagas.js';
import type { SagaDetails, SagaSummary } from '../sagas/operator/views.js';
import { sagasSchema } from '../sagas/store/schema.js';
import { hasFeature } from './features.js';

// The sagas' own functions create their tables if need be, which looking at a database must not.

export async function readSagas(
  db: Database,
  options?: ListSagasOptions,
): Promise<Page<SagaSummary>> {
  if (!(await hasFeature(db, sagasSchema))) return { items: [], next: undefined };
  return listSagas(db, options);
}

export async function readSaga(db: Database, id: string): Promise<SagaDetails> {
  const saga = (await hasFeature(db, sagasSchema)) && (await getSaga(db, id));
  if (!saga) throw notFoundError(id);
  return saga;
}
