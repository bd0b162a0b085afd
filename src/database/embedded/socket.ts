import { Duplex } from 'node:stream';
import type { Engine } from './engine.js';

const QUERY = 'Q'.charCodeAt(0);
const SYNC = 'S'.charCodeAt(0);
const TERMINATE = 'X'.charCodeAt(0);

/** AuthenticationOk, then ReadyForQuery: the engine is running already, and has no login. */
const WELCOME = Buffer.from('520000000800000000' + '5a0000000549', 'hex');

const COPY_FAIL = Buffer.from('f\0\0\0\x1dNo source stream defined\0');

/**
 * A socket whose other end is the embedded engine. Through it `pg` serves both engines, so values,
 * results, errors and prepared statements are the same on each.
 */
export class EngineSocket extends Duplex {
  private greeted = false;
  private unread: Buffer = Buffer.alloc(0);

  constructor(private readonly engine: Engine) {
    super();
  }

  connect(): void {
    process.nextTick(() => this.emit('connect'));
  }

  setNoDelay(): void {}

  ref(): void {}

  unref(): void {}

  override _read(): void {}

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error) => void): void {
    this.unread = Buffer.concat([this.unread, ...chunks.map(({ chunk }) => chunk)]);
    // Answering later, as a server does, lets timers and sockets run between queries.
    setImmediate(() => {
      try {
        this.answer();
        done();
      } catch (error) {
        done(error as Error);
      }
    });
  }

  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    try {
      this.engine.endSession();
      done(error);
    } catch (failure) {
      done(failure as Error);
    }
  }

  private answer(): void {
    if (this.destroyed) return;
    if (!this.greeted) {
      this.greeted = true;
      this.unread = Buffer.alloc(0);
      this.push(WELCOME);
    }
    for (let end = endOfRequest(this.unread); end > 0; end = endOfRequest(this.unread)) {
      const request = this.unread.subarray(0, end);
      this.unread = this.unread.subarray(end);
      if (this.destroyed || request[0] === TERMINATE) return;
      this.push(this.engine.execute(withCopyRefusal(request)));
    }
  }
}

/**
 * COPY FROM STDIN reads on at once, and finding nothing there stops the engine. So the refusal that
 * `pg` would send goes along with the request. Outside a COPY it is ignored.
 */
function withCopyRefusal(request: Buffer): Buffer {
  // Only SQL with no values can be a COPY, and values are not worth searching.
  if (request[0] !== QUERY && request[0] !== COPY_FAIL[0]) return request;
  return /\bstd(in|out)\b/i.test(request.toString('latin1'))
    ? Buffer.concat([request, COPY_FAIL])
    : request;
}

/** The engine blocks on half a request, so it is given whole ones: up to a query or a sync. */
function endOfRequest(bytes: Buffer): number {
  let offset = 0;
  while (offset + 5 <= bytes.length) {
    const type = bytes[offset];
    offset += 1 + bytes.readUInt32BE(offset + 1);
    if (offset > bytes.length) break;
    if (type === QUERY || type === SYNC || type === TERMINATE) return offset;
  }
  return 0;
}
