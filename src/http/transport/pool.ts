import type { Attempt } from '../../core/attempt.js';
import type { Timer } from '../../core/clock.js';
import { Scope } from '../../core/scope.js';
import { WaitQueue } from '../../core/wait-queue.js';
import type { ConnectionStats } from '../types.js';
import { type Connection, type ConnectionSettings, connectionMaker } from './connection.js';

/** How long connections outlast a closed client, so that the next one made can take them over. */
const HANDOVER_TIME = 250;

/**
 * The connections to one origin. Requests wait here and not inside undici, where an abort would go
 * unnoticed until their turn, and where retiring an old connection stalls those behind it.
 */
export class Pool {
  /** Last in, first out: spare connections then fall idle and close. */
  private readonly idle: Connection[] = [];
  private readonly waiting: WaitQueue;
  private readonly sockets = { open: 0, opened: 0 };
  private readonly connect: () => Connection;
  private busy = 0;
  private closing: Timer | undefined = undefined;

  constructor(
    origin: string,
    private readonly settings: ConnectionSettings,
  ) {
    this.waiting = new WaitQueue(settings.clock);
    this.connect = connectionMaker(origin, settings, this.sockets);
  }

  /** A connection, if the limit allows one now. It must be released or discarded. */
  take(): Connection | undefined {
    if (this.busy >= this.settings.connections) return undefined;
    this.busy++;
    this.cancelClosing();
    return this.pick();
  }

  /** Waits for a turn after `take` gave none, or rejects as soon as the call is aborted. */
  async wait(call: Attempt): Promise<Connection> {
    const scope = new Scope();
    call.onAbort((reason) => scope.abort(reason, 'caller'));
    if (await this.waiting.wait(scope)) return this.pick();
    throw scope.reason;
  }

  release(connection: Connection): void {
    connection.reused = true;
    this.idle.push(connection);
    this.vacate();
  }

  discard(connection: Connection): void {
    connection.destroy();
    this.vacate();
  }

  closeIdle(): void {
    for (const connection of this.idle.splice(0)) connection.destroy();
  }

  /** Closes the idle connections in a moment, unless some client uses the pool before then. */
  closeIfUnused(): void {
    this.cancelClosing();
    this.closing = this.settings.clock.setTimer(() => this.closeIdle(), HANDOVER_TIME);
    this.closing.unref();
  }

  stats(): ConnectionStats {
    return { ...this.sockets, busy: this.busy, queued: this.waiting.size };
  }

  /** Replacing an old connection here, between requests, is what makes a new DNS answer count. */
  private pick(): Connection {
    const now = this.settings.clock.now();
    for (let next = this.idle.pop(); next; next = this.idle.pop()) {
      if (now < next.expiresAt) return next;
      next.destroy();
    }
    return this.connect();
  }

  /** A waiter inherits the place, so that no newcomer can slip in ahead of it. */
  private vacate(): void {
    if (this.waiting.size > 0) this.waiting.release();
    else this.busy--;
  }

  private cancelClosing(): void {
    this.closing?.cancel();
    this.closing = undefined;
  }
}
