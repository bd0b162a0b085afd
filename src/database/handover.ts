import type { PooledConnection } from './pooled-connection.js';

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
