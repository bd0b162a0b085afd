import { fieldOf } from '../../core/thrown.js';
import type { Adapter } from './adapter.js';
import { isPgClient, joinClient } from './pg.js';

interface QueryRunner {
  isTransactionActive?: boolean;
  isReleased?: boolean;
  databaseConnection?: unknown;
}

/** TypeORM marks its objects in this way. A `QueryRunner` has no mark, but its manager does. */
const isKind = (handle: unknown, kind: string): boolean =>
  fieldOf(handle, '@instanceof') === Symbol.for(kind);

export const typeorm: Adapter<QueryRunner & { queryRunner?: QueryRunner }> = {
  name: 'a TypeORM object',
  advice: 'Pass the manager of its transaction(), or a QueryRunner after startTransaction().',
  recognises: (handle) =>
    isKind(handle, 'EntityManager') || isKind(fieldOf(handle, 'manager'), 'EntityManager'),
  join(handle, outside) {
    const { isTransactionActive, isReleased, databaseConnection } = handle.queryRunner ?? handle;
    if (!isTransactionActive || isReleased || !isPgClient(databaseConnection)) throw outside();
    return joinClient(databaseConnection, outside);
  },
};
