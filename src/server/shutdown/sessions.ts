import type { Http2ServerResponse, Http2Session } from 'node:http2';
import type { Orphans } from './orphans.js';

/** A server's HTTP/2 sessions, and the requests that they have in hand. */
export class Sessions {
  /** Requests whose client still waits. */
  awaited = 0;
  private readonly open = new Set<Http2Session>();

  constructor(private readonly orphans: Orphans) {}

  get size(): number {
    return this.open.size;
  }

  add(session: Http2Session | undefined): void {
    if (!session || this.open.has(session)) return;
    this.open.add(session);
    session.once('close', () => this.open.delete(session));
  }

  track(response: Http2ServerResponse): void {
    this.add(response.stream.session);
    this.awaited++;
    response.once('close', () => {
      this.awaited--;
      if (!response.headersSent) this.adopt(response);
    });
  }

  /** Sends GOAWAY, which tells each client what was accepted. A session ends once it has answered that. */
  close(): void {
    for (const session of this.open) session.close();
  }

  destroy(): void {
    for (const session of this.open) session.destroy();
  }

  /** Nothing on the response of a closed stream shows that it has been answered, but the call itself. */
  private adopt(response: Http2ServerResponse): void {
    const end = response.end.bind(response);
    this.orphans.add(response);
    response.end = (...given: unknown[]) => {
      this.orphans.delete(response);
      return end(...(given as []));
    };
  }
}
