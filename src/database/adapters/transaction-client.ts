import { EventEmitter } from 'node:events';
import { UsageError } from '../../core/errors.js';
import type { Reply, Request } from '../connection.js';
import { controlOf } from '../control.js';
import { own } from '../parsers.js';
import type { TransactionView } from '../transaction.js';

export type Config = string | Pick<Request, 'text' | 'values' | 'rowMode' | 'types'>;

/** An ORM's transaction, running as a savepoint. */
interface Nested {
  tx: TransactionView;
  end(commit: boolean): Promise<void>;
  /** Whether a write was sent beside it. On a real pool, that would outlive its rollback. */
  hasBystander: boolean;
}

/** The ORM's transaction that each `tx` has had open last. */
const latest = new WeakMap<TransactionView, Nested>();

const ROLLED_BACK = new Error('The ORM rolled its transaction back.');

/** What an ORM takes for a client of its own. Its BEGIN, COMMIT and ROLLBACK work on a savepoint. */
export class TransactionClient extends EventEmitter {
  readonly #tx: TransactionView;
  #nested: Nested | undefined;
  /** Whether that savepoint has been released or undone. */
  #finished = false;

  constructor(tx: TransactionView) {
    super();
    this.#tx = tx;
  }

  get current(): TransactionView {
    return this.#nested?.tx ?? this.#tx;
  }

  async query(config: Config, values?: unknown[]): Promise<Reply> {
    const text = typeof config === 'string' ? config : config.text;
    const control = typeof text === 'string' ? controlOf(text) : undefined;
    if (control === 'begin') await this.#begin(text);
    else if (control === 'commit' || control === 'rollback') await this.#end(control === 'commit');
    else return send(this.current, config, values);
    return { command: control.toUpperCase(), rowCount: null, oid: 0, fields: [], rows: [] };
  }

  release(): void {}

  async #begin(sql: string): Promise<void> {
    await checkIsolation(this.#tx, sql);
    await this.#openSavepoint();
    // It lasts until the savepoint ends.
    if (/\bread\s+only\b/i.test(sql)) this.current.queue('set transaction read only');
  }

  #openSavepoint(): Promise<void> {
    return new Promise((opened, failed) => {
      let nested: Nested | undefined;
      const ended: Promise<void> = this.#tx.savepoint(
        (tx) =>
          new Promise<void>((keep, undo) => {
            const end = (commit: boolean): Promise<void> => {
              if (commit) keep();
              else undo(ROLLED_BACK);
              return ended;
            };
            nested = this.#nested = { tx: tx as TransactionView, end, hasBystander: false };
            latest.set(this.#tx, nested);
            this.#finished = false;
            opened();
          }),
      );
      ended.catch((error) => {
        if (nested?.hasBystander) this.#tx.abort(bystanderUndone());
        failed(error);
      });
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

/** A savepoint has its transaction's isolation, which must not pass for a stricter one that was asked for. */
async function checkIsolation(tx: TransactionView, begin: string): Promise<void> {
  const asked = /repeatable read|serializable/.exec(begin.toLowerCase())?.[0];
  if (!asked) return;
  const { rows } = await tx.query<Record<string, string>>(own('show transaction_isolation'));
  const actual = rows[0]?.transaction_isolation;
  if (actual === asked || actual === 'serializable') return;
  throw new UsageError(
    `The ORM asked for a ${asked} transaction inside one that is ${actual}. Set the isolation on the outer one, or lock the rows that you read.`,
  );
}

/** Runs what an ORM has given to `pg`'s `query`. */
export function send(tx: TransactionView, config: Config, values?: unknown[]): Promise<Reply> {
  const {
    text,
    values: given,
    rowMode,
    types,
  } = typeof config === 'string' ? { text: config } : config;
  const nested = latest.get(tx);
  if (nested?.tx.isOpen && !/^\s*select\b/i.test(text)) nested.hasBystander = true;
  return tx.send(text, values ?? given, { rowMode, types });
}

function bystanderUndone(): UsageError {
  return new UsageError(
    "An ORM's transaction was rolled back, and with it a write that was sent beside it, so nothing was committed. Await that transaction before other writes.",
    { code: 'SAVEPOINT_OVERLAP' },
  );
}
