import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

const ANSWER_TIME = 30;

/** A customer's endpoint. It takes each `webhook-id` once, and answers 503 while it is down. */
export class Customer {
  isDown = false;
  turnedAway = 0;
  repeats = 0;
  /** When each order's webhook was handed to the sender. */
  readonly sentAt: number[] = [];
  /** The milliseconds that each webhook took to arrive. */
  readonly waits: number[] = [];
  private readonly ids = new Set<unknown>();

  private readonly server = createServer(async (request, response) => {
    // A sender that is killed may leave a request half sent.
    const body = (await json(request).catch(() => undefined)) as { order: number } | undefined;
    if (!body) return;
    const id = request.headers['webhook-id'];
    if (this.isDown) {
      this.turnedAway++;
      response.statusCode = 503;
    } else if (this.ids.has(id)) {
      this.repeats++;
    } else {
      this.ids.add(id);
      this.waits.push(performance.now() - (this.sentAt[body.order] ?? 0));
    }
    await pause(ANSWER_TIME);
    response.end();
  });

  constructor(readonly name: string) {}

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  get received(): number {
    return this.waits.length;
  }

  get waiting(): number {
    return this.sentAt.length - this.received;
  }

  async open(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    return this;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }
}
