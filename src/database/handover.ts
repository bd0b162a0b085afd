import type { PooledConnection } from './pooled-connection.js';
import { TransactionView } from './transaction.js';
import type { Transaction } from './types.js';

/** A connection whose last transaction has sent its COMMIT, and is waiting for the answer. */
export interface Inheritance {
  connection: PooledConnection;
  /** Settles with that answer. */
  committing: Promise<unknown>;
}

/** Passes a connection from one transaction straight to the next, with no stop in the pool. */
export class Handover {
  private offered: Inheritance | undefined = undefined;

  /** Calls `start`, and says whether a transaction that it started there and then took the connection. */
  offer(inheritance: Inheritance, start: () => void): boolean {
    this.offered = inheritance;
    start();
    return this.take() === undefined;
  }

  take(): Inheritance | undefined {
    const { offered } = this;
    this.offered = undefined;
    return offered;
  }
}

/**
 * Has `start` called as soon as the COMMIT of `tx` is sent, unless others need the connection. A
 * transaction that it starts there and then begins in the same write, whether or not this one commits.
 */
export function followWith(tx: Transaction, start: () => void): void {
  if (tx instanceof TransactionView) tx.followWith(start);
}
