import { UsageError } from '../core/errors.js';
import type { PooledDatabase } from '../database/database.js';
import { sqlStateOf } from '../database/errors.js';
import { own } from '../database/parsers.js';
import type { Committed } from '../database/run-transaction.js';
import { milliseconds } from '../database/sql.js';
import type { Work } from '../database/transaction.js';
import type { Database, TransactionOptions } from '../database/types.js';
import type { Decision } from './types.js';

const NO_SUCH_TRANSACTION = '42704';

// A standby's view is empty whatever is prepared, and must not pass for "all finished". The first
// statement fails there as a write does, which also has the connection replaced.
// The view covers the whole server, but a transaction can be finished only from its own database.
const listPrepared = (pattern: string): string =>
  own(`
  select pg_current_xact_id() where pg_is_in_recovery();
  select split_part(gid, ':', 3) as id,
         ${milliseconds('clock_timestamp() - prepared')} as age
  from pg_prepared_xacts
  where database = current_database() and gid ~ '^${pattern}$'`);

/** One database's side of the protocol. */
export class Participant {
  private readonly db: PooledDatabase;
  private readonly upkeep: Database;
  /** Apart from `db`'s pool, which may be full of work that waits for a prepared transaction's locks. */
  private readonly secondPhase: Database;

  constructor(
    readonly name: string,
    db: PooledDatabase,
    private readonly logId: string,
  ) {
    this.db = db.share('foreground');
    this.upkeep = db.share('upkeep');
    this.secondPhase = db.share('second-phase');
  }

  async checkServer(): Promise<void> {
    const { rows } = await this.upkeep.query(own('show max_prepared_transactions'));
    if (Number(rows[0]?.max_prepared_transactions) > 0) return;
    throw new UsageError(
      `The server of participant "${this.name}" has max_prepared_transactions = 0, PostgreSQL's default, which turns two-phase commit off. Set it to at least max_connections, and restart the server.`,
      { code: 'PREPARED_TRANSACTIONS_DISABLED' },
    );
  }

  prepare(id: string, work: Work<void>, options: TransactionOptions): Promise<Committed<void>> {
    const ending = { sql: `prepare transaction '${this.globalId(id)}'`, tag: 'PREPARE' };
    return this.db.transactionEndedBy(ending, work, options);
  }

  /** Carries out a decision. Returns false if someone else already has, or it was never prepared. */
  async finish(id: string, decision: Decision): Promise<boolean> {
    const verb = decision === 'commit' ? 'commit' : 'rollback';
    try {
      await this.secondPhase.query(`${verb} prepared '${this.globalId(id)}'`);
      return true;
    } catch (error) {
      if (sqlStateOf(error) === NO_SUCH_TRANSACTION) return false;
      throw error;
    }
  }

  async listPrepared(): Promise<{ id: string; age: number }[]> {
    const sql = listPrepared(this.globalId('[0-9a-f-]{36}'));
    return (await this.upkeep.query<{ id: string; age: number }>(sql)).rows;
  }

  /** These statements take no parameters. Each part is a UUID or a checked name, so none needs quoting. */
  private globalId(id: string): string {
    return `trysail:${this.logId}:${id}:${this.name}`;
  }
}
