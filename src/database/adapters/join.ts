import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { causesOf, messageOf } from '../../core/thrown.js';
import { migrationNeeded } from '../migrations.js';
import { TransactionView } from '../transaction.js';
import type { JoinedTransaction, QueryResult, Schema, Sql } from '../types.js';
import { hasMethods, type RunSql } from './adapter.js';
import { adapters, type ForeignTransaction } from './foreign.js';
import { transactionBehind } from './pg-pool.js';

/** A caller's open transaction: Trysail's own `tx`, or that of pg, Drizzle, Kysely, Knex, Prisma or TypeORM. */
export type TransactionHandle = JoinedTransaction | ForeignTransaction;

/** The schema, the table or the function is not there. ORMs reword errors, but keep the server's text. */
const MISSING = /(schema "trysail"|(relation|function) "?trysail\..*) does not exist/;

/**
 * Gives one way to run SQL in a caller's transaction, whoever opened it. A handle that is not a
 * transaction is refused, as what went through it would commit alone. `owner` names the caller in errors.
 */
export function joinTransaction(
  handle: TransactionHandle,
  owner = 'joinTransaction',
): JoinedTransaction {
  if (handle instanceof TransactionView || handle instanceof Joined) return handle;
  const dressed = transactionBehind(handle);
  if (dressed) return dressed;
  const refuse = (given: string, advice: string): UsageError =>
    new UsageError(`${owner} needs an open transaction, and was given ${given}. ${advice}`, {
      code: 'NOT_A_TRANSACTION',
    });
  const adapter = Object(handle) === handle && adapters.find((each) => each.recognises(handle));
  if (!adapter) {
    throw refuse(
      hasMethods(handle, 'ensure') ? 'a database' : show(handle),
      'Pass the tx of db.transaction(), or a transaction of pg, Drizzle, Kysely, Knex, Prisma or TypeORM, on PostgreSQL.',
    );
  }
  const outside = (): UsageError => refuse(`${adapter.name} outside one`, adapter.advice);
  return new Joined(adapter.join(handle as never, outside));
}

/**
 * Makes a call part of Trysail's own transaction even if nobody awaits it. It sends its SQL only
 * after checks of its own, so the commit would otherwise go ahead without it.
 */
export function partOf<Result>(handle: unknown, call: Promise<Result>): Promise<Result> {
  return handle instanceof TransactionView ? handle.track(call) : call;
}

class Joined implements JoinedTransaction {
  private schema: Schema | undefined;

  constructor(private readonly run: RunSql) {}

  async query<Row>(sql: Sql, values: readonly unknown[] = []): Promise<QueryResult<Row>> {
    try {
      const result = await this.run(typeof sql === 'string' ? sql : sql.text, [...values]);
      return { rows: result.rows as Row[], rowCount: result.rowCount ?? result.rows.length };
    } catch (error) {
      const isMissing = causesOf(error).some((link) => MISSING.test(messageOf(link)));
      if (!this.schema || !isMissing) throw error;
      throw migrationNeeded(
        this.schema,
        "Trysail does not change tables from inside an ORM's transaction. First call db.ensure(schema), or start the part that uses them.",
        error,
      );
    }
  }

  async ensure(schema: Schema): Promise<void> {
    this.schema = schema;
  }

  /** There is no telling when the ORM commits, so listeners find the work by polling. */
  notify(): void {}
}
