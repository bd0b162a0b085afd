import type { ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import type { Clock } from '../../core/clock.js';

type Response = ServerResponse | Http2ServerResponse;

/** Responses whose client left before they began. Their handlers may be at work still. */
export class Orphans {
  private readonly since = new Map<Response, number>();

  constructor(
    private readonly clock: Clock,
    /** After this long, a handler without a client is taken to have given up. */
    private readonly timeout: number,
  ) {}

  get size(): number {
    for (const [response, since] of this.since) {
      if (this.isOver(response, since)) this.since.delete(response);
    }
    return this.since.size;
  }

  add(response: Response): void {
    // Dropping those at the front that are over keeps the map as small as the recent disconnects.
    for (const [oldest, since] of this.since) {
      if (!this.isOver(oldest, since)) break;
      this.since.delete(oldest);
    }
    if (!response.headersSent) this.since.set(response, this.clock.now());
  }

  delete(response: Response): void {
    this.since.delete(response);
  }

  private isOver(response: Response, since: number): boolean {
    return (
      response.headersSent || response.writableEnded || this.clock.now() - since >= this.timeout
    );
  }
}
