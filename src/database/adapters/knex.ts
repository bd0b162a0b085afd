import { fieldOf } from '../../core/thrown.js';
import { type Adapter, hasMethods } from './adapter.js';
import { joinClient, type PgClient } from './pg.js';

interface Knex {
  isTransaction?: boolean;
  isCompleted(): boolean;
  client: { acquireConnection(): Promise<PgClient> };
}

export const knex: Adapter<Knex> = {
  name: 'a Knex instance',
  advice: 'Pass the trx of its transaction().',
  recognises: (handle) =>
    hasMethods(handle, 'raw', 'queryBuilder') &&
    fieldOf(handle, 'client', 'dialect') === 'postgresql',
  join(trx, outside) {
    if (!trx.isTransaction || trx.isCompleted()) throw outside();
    return async (text, values) => {
      // Its own client spares the SQL from Knex's rewriting of "?", and the rows from postProcessResponse.
      const client = await trx.client.acquireConnection();
      if (trx.isCompleted()) throw outside();
      return joinClient(client, outside)(text, values);
    };
  },
};
