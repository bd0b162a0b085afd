// The handles are described by shape, so that nobody needs the types of an ORM that they do not use.
interface PgHandle {
  query(text: string, values?: never[]): unknown;
}
interface DrizzleHandle {
  execute(query: never): unknown;
}
interface KyselyHandle {
  executeQuery(query: never): unknown;
}
interface KnexHandle {
  raw(sql: string): unknown;
}
interface PrismaHandle {
  $queryRawUnsafe(query: string, ...values: never[]): unknown;
}

/** A transaction of pg, Drizzle, Kysely, Knex or Prisma. */
export type ForeignTransaction =
  PgHandle | DrizzleHandle | KyselyHandle | KnexHandle | PrismaHandle;

interface Rows {
  rows: unknown[];
  rowCount?: number | null | undefined;
}

export type RunSql = (text: string, values: unknown[]) => Promise<Rows>;

interface Adapter<Handle> {
  /** Completes "was given … outside one". */
  name: string;
  advice: string;
  recognises(handle: object): boolean;
  isTransaction(handle: Handle): boolean;
  /** `outside` makes the error for a handle that proves not to be in a transaction after all. */
  run(handle: Handle, text: string, values: unknown[], outside: () => Error): Promise<Rows>;
}

const has = (handle: object, ...methods: string[]): boolean =>
  methods.every((name) => typeof Reflect.get(handle, name) === 'function');

interface PgClient {
  query(text: string, values?: unknown[]): Promise<Rows>;
  getTransactionStatus?(): string | null;
  totalCount?: number;
  readyForQuery?: boolean;
}

/** Older clients do not say, and then get the benefit of the doubt. */
const isOutside = (client: PgClient | undefined): boolean =>
  client?.getTransactionStatus?.() === 'I';

const pg: Adapter<PgClient> = {
  name: 'a pg pool or client',
  advice: "Take a client with pool.connect(), and await client.query('begin') first.",
  recognises: (handle) => has(handle, 'query', 'connect'),
  isTransaction: (client) => client.totalCount === undefined && !isOutside(client),
  run: (client, text, values, outside) =>
    isOutside(client) ? Promise.reject(outside()) : client.query(text, values),
};

interface Drizzle {
  _: { session: { client?: PgClient; prepareQuery(...parts: unknown[]): DrizzleQuery } };
}
interface DrizzleQuery {
  execute(): Promise<Rows | (unknown[] & { count?: number })>;
}

const drizzle: Adapter<Drizzle> = {
  name: 'a Drizzle database',
  advice: 'Pass the tx of its transaction().',
  recognises: (handle) => has(handle, 'execute', 'select', 'transaction'),
  isTransaction: (tx) => has(tx, 'rollback'),
  async run({ _: { session } }, sql, params, outside) {
    // Drizzle lets a finished transaction go on using the client that it has given back.
    if (isOutside(session.client)) throw outside();
    const result = await session
      .prepareQuery({ sql, params }, undefined, undefined, false)
      .execute();
    // Over postgres.js the result is the rows themselves.
    return Array.isArray(result) ? { rows: [...result], rowCount: result.count } : result;
  },
};

interface Kysely {
  isTransaction: boolean;
  executeQuery(query: object): Promise<{ rows: unknown[]; numAffectedRows?: bigint }>;
}

const kysely: Adapter<Kysely> = {
  name: 'a Kysely instance',
  advice: 'Pass the trx of transaction().execute().',
  recognises: (handle) => has(handle, 'executeQuery', 'selectFrom', 'withoutPlugins'),
  isTransaction: (trx) => trx.isTransaction,
  async run(trx, sql, parameters) {
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    // A plugin such as CamelCasePlugin would rename the columns.
    const plain = (trx as Kysely & { withoutPlugins(): Kysely }).withoutPlugins();
    const queryId = { queryId: 'trysail' };
    const { rows, numAffectedRows } = await plain.executeQuery({ sql, parameters, query, queryId });
    return { rows, rowCount: numAffectedRows === undefined ? undefined : Number(numAffectedRows) };
  },
};

interface Knex {
  isTransaction?: boolean;
  isCompleted(): boolean;
  client: { acquireConnection(): Promise<PgClient> };
}

const knex: Adapter<Knex> = {
  name: 'a Knex instance',
  advice: 'Pass the trx of its transaction().',
  recognises: (handle) => has(handle, 'raw', 'queryBuilder'),
  isTransaction: (trx) => trx.isTransaction === true && !trx.isCompleted(),
  async run(trx, text, values, outside) {
    // Its own client spares the SQL from Knex's rewriting of "?", and the rows from postProcessResponse.
    const client = await trx.client.acquireConnection();
    if (trx.isCompleted()) throw outside();
    return client.query(text, values);
  },
};

interface Prisma {
  $queryRawUnsafe(text: string, ...values: unknown[]): Promise<unknown[]>;
}

const prisma: Adapter<Prisma> = {
  name: 'a Prisma client',
  advice: 'Pass the tx of $transaction(async (tx) => …).',
  recognises: (handle) => has(handle, '$queryRawUnsafe'),
  isTransaction: (tx) => !has(tx, '$connect'),
  run: async (tx, text, values) => ({ rows: await tx.$queryRawUnsafe(text, ...values) }),
};

/** Prisma is first, as its client is a proxy that answers to the names of the user's models. */
export const adapters: readonly Adapter<never>[] = [prisma, kysely, knex, drizzle, pg];
