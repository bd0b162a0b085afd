import { Connection, type RawClient } from './connection.js';
import type { DatabaseError } from './errors.js';
import type { Server } from './server.js';

/** The pool that a connection belongs to. */
export interface Lender {
  readonly server: Server;
  readonly onLost: (error: DatabaseError) => void;
  takeBack(connection: PooledConnection): void;
}

/** A connection's place in an allowance. */
interface Loan {
  /** Asks to keep it for another transaction. */
  renew(): boolean;
  /** Called once it is back in its pool. */
  end(): void;
}

/** A connection on loan from a pool. Its holder calls `release` or `discard`, once. */
export class PooledConnection extends Connection {
  loan: Loan | undefined = undefined;
  private cancelling: Promise<void> | undefined;

  constructor(
    client: RawClient,
    private readonly lender: Lender,
  ) {
    super(client, lender.server, lender.onLost);
  }

  release(): void {
    // A pooler passes a cancel request on only while the client that it names is connected.
    if (this.cancelling) void this.cancelling.then(() => this.giveBack());
    else this.giveBack();
  }

  /** Ends the connection whatever it is doing. The server rolls back its transaction. */
  discard(reason: unknown): void {
    this.interrupt(reason);
    this.release();
  }

  /** Fails the connection under its holder, who then gives it back as usual. */
  interrupt(reason: unknown): void {
    this.cancelling ??= this.lender.server.cancel(this);
    this.fail(reason);
  }

  private giveBack(): void {
    const { loan } = this;
    this.onBreak = this.loan = undefined;
    const broken = this.broken !== undefined;
    if (broken) this.socket.destroy();
    this.client.release(broken || this.unwanted);
    this.lender.takeBack(this);
    loan?.end();
  }
}
