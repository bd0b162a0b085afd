import { type Adapter, hasMethods } from './adapter.js';

interface Kysely {
  isTransaction: boolean;
  withoutPlugins(): Kysely;
  executeQuery(query: object): Promise<{ rows: unknown[]; numAffectedRows?: bigint }>;
}

export const kysely: Adapter<Kysely> = {
  name: 'a Kysely instance',
  advice: 'Pass the trx of transaction().execute().',
  recognises: (handle) => hasMethods(handle, 'executeQuery', 'selectFrom', 'withoutPlugins'),
  join(trx, outside) {
    if (!trx.isTransaction) throw outside();
    // A plugin such as CamelCasePlugin would rename the columns.
    const plain = trx.withoutPlugins();
    return async (sql, parameters) => {
      const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
      const compiled = { sql, parameters, query, queryId: { queryId: 'trysail' } };
      const { rows, numAffectedRows: changed } = await plain.executeQuery(compiled);
      return { rows, rowCount: changed === undefined ? undefined : Number(changed) };
    };
  },
};
