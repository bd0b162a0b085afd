import { UsageError } from '../../core/errors.js';
import type { Reply, Request } from '../connection.js';
import { controlOf } from '../control.js';
import { TransactionView } from '../transaction.js';
import type { Transaction } from '../types.js';

type Config = string | Pick<Request, 'text' | 'values' | 'rowMode' | 'types'>;

/** An ORM's transaction, running as a savepoint. */
interface Nested {
  tx: TransactionView;
  end(commit: boolean): Promise<void>;
}

const ROLLED_BACK = new Error('The ORM rolled its transaction back.');

/** What an ORM takes for a client of its own. Its BEGIN, COMMIT and ROLLBACK work on a savepoint. */
class TransactionClient {
  readonly #tx: TransactionView;
  #nested: Nested | undefined;
  /** Whether that savepoint has been released or undone. */
  #finished = false;

  constructor(tx: TransactionView) {
    this.#tx = tx;
  }

  async query(config: Config, values?: unknown[]): Promise<Reply> {
    const { text, rowMode, types, ...rest } =
      typeof config === 'string' ? ({ text: config } as Exclude<Config, string>) : config;
    const control = typeof text === 'string' ? controlOf(text) : undefined;
    if (control === 'begin') await this.#begin();
    else if (control === 'commit' || control === 'rollback') await this.#end(control === 'commit');
    else
      return (this.#nested?.tx ?? this.#tx).send(text, values ?? rest.values, { rowMode, types });
    return { command: control.toUpperCase(), rowCount: null, oid: 0, fields: [], rows: [] };
  }

  release(): void {}

  #begin(): Promise<void> {
    return new Promise((opened, failed) => {
      const ended: Promise<void> = this.#tx.savepoint(
        (tx) =>
          new Promise<void>((keep, undo) => {
            const end = (commit: boolean): Promise<void> => {
              if (commit) keep();
              else undo(ROLLED_BACK);
              return ended;
            };
            this.#nested = { tx: tx as TransactionView, end };
            this.#finished = false;
            opened();
          }),
      );
      ended.catch(failed);
    });
  }

  /** The savepoint's revoked `tx` is kept, so that a late query of the ORM's transaction is refused. */
  async #end(commit: boolean): Promise<void> {
    // ORMs roll back after a BEGIN or a COMMIT that failed, when nothing is left to undo.
    if (!this.#nested || this.#finished) return;
    this.#finished = true;
    await this.#nested.end(commit).catch((error) => {
      if (error !== ROLLED_BACK) throw error;
    });
  }
}

/** Drizzle tells a pool from a client by the word in its class's name. */
class TransactionPool {
  readonly #tx: TransactionView;

  constructor(tx: TransactionView) {
    this.#tx = tx;
  }

  query(config: Config, values?: unknown[]): Promise<Reply> {
    if (typeof config === 'string') return this.#tx.send(config, values);
    const { text, rowMode, types } = config;
    return this.#tx.send(text, values ?? config.values, { rowMode, types });
  }

  async connect(): Promise<TransactionClient> {
    return new TransactionClient(this.#tx);
  }

  async end(): Promise<void> {}
}
// A minifier would take the word away.
Object.defineProperty(TransactionPool, 'name', { value: 'TransactionPool' });

/**
 * Dresses a `tx` as a `pg` Pool, for Drizzle or Kysely. Their queries join the transaction, their
 * `transaction()` becomes a savepoint, and all of it is revoked with the `tx`.
 */
export function asPgPool<Pool = never>(tx: Transaction): Pool {
  if (tx instanceof TransactionView) return new TransactionPool(tx) as Pool;
  throw new UsageError('asPgPool takes the tx of db.transaction() or of a handler.', {
    code: 'NOT_A_TRANSACTION',
  });
}
