import type { Socket } from 'node:net';

/** The end of a stream, carried in order like its bytes. */
type Parcel = Buffer | 'end' | 'reset';

/** One direction of a proxied connection. It keeps bytes in order however the faults change. */
export class FaultLink {
  private readonly queue: { parcel: Parcel; dueAt: number }[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly from: Socket,
    private readonly to: Socket,
    private readonly isBlocked: () => boolean,
  ) {
    to.on('drain', () => this.flush());
    to.on('close', () => this.discard());
  }

  send(parcel: Parcel, delay = 0): void {
    this.queue.push({ parcel, dueAt: performance.now() + delay });
    this.flush();
  }

  /** Delivers whatever is due, and holds the sender back while the receiver cannot take more. */
  flush(): void {
    clearTimeout(this.timer);
    if (this.to.destroyed) return this.discard();
    for (let next = this.queue[0]; next && !this.isBlocked(); next = this.queue[0]) {
      const wait = next.dueAt - performance.now();
      if (wait > 0) {
        this.timer = setTimeout(() => this.flush(), Math.ceil(wait));
        break;
      }
      this.queue.shift();
      if (next.parcel === 'reset') resetSocket(this.to);
      else if (next.parcel === 'end') this.to.end();
      else this.to.write(next.parcel);
    }
    if (this.isBlocked() || this.to.writableNeedDrain) this.from.pause();
    else this.from.resume();
  }

  private discard(): void {
    clearTimeout(this.timer);
    this.queue.length = 0;
    this.from.resume();
  }
}

/** Cuts a connection with a TCP reset, as a crashed peer or a firewall does. */
export function resetSocket(socket: Socket): void {
  // A reset is only possible while the socket is connected and has not begun to shut down.
  if (socket.readyState === 'open') socket.resetAndDestroy();
  else socket.destroy();
}
