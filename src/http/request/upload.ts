import { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { messageOf, textOf } from '../../core/thrown.js';
import type { BodyStream } from '../types.js';

type Maker = () => BodyStream | PromiseLike<BodyStream>;
type Source = BodyStream | Maker;

/** An iterator cannot be asked whether it has been read, so those given to a request are remembered. */
const taken = new WeakSet<object>();

export function isStreamSource(body: unknown): body is Source {
  return typeof body === 'function' || Symbol.asyncIterator in Object(body);
}

/** A streamed request body. It is untouched until a connection is ready, and never sent in part. */
export class Upload {
  /** Whether any of it may have been sent. */
  started = false;
  private disposed = false;
  private readonly source: Readable | Maker;
  private readonly streams: Readable[] = [];

  constructor(source: Source) {
    this.source = typeof source === 'function' ? source : this.adopt(source);
  }

  /** Whether it can be sent more than once. */
  get repeatable(): boolean {
    return typeof this.source === 'function';
  }

  /** Whether it can no longer be sent whole. */
  get spent(): boolean {
    return this.started && !this.repeatable;
  }

  /** Called just before a request that carries it is written. */
  begin(): void {
    if (this.spent) throw alreadyRead();
    this.started = true;
  }

  async *chunks(): AsyncGenerator<Uint8Array | string> {
    yield* typeof this.source === 'function' ? this.adopt(await this.source()) : this.source;
  }

  /** Frees whatever its streams hold open, such as a file. */
  dispose(): void {
    this.disposed = true;
    // Destroying a server's own request would also take away the socket that it must answer on.
    for (const stream of this.streams) if (!(stream instanceof IncomingMessage)) stream.destroy();
  }

  private adopt(given: BodyStream): Readable {
    if (!(Symbol.asyncIterator in Object(given) || Array.isArray(given))) {
      throw new UsageError(`The body function must return a stream, not ${show(given)}.`);
    }
    const locked = (given as Partial<ReadableStream>).locked === true;
    if (taken.has(given) || locked || Readable.isDisturbed(given as Readable)) throw alreadyRead();
    taken.add(given);
    const stream = toReadable(given);
    // Reading it reports the error. Until then, one must not bring the process down.
    this.streams.push(stream.on('error', () => {}));
    if (this.disposed) this.dispose();
    return stream;
  }
}

function toReadable(given: BodyStream): Readable {
  if (given instanceof Readable) return given;
  if (given instanceof ReadableStream) return Readable.fromWeb(given);
  return Readable.from(withPlainErrors(given), { objectMode: false });
}

/** A Node stream reads its error's stack, and ends the process if that throws. */
async function* withPlainErrors(given: BodyStream): BodyStream {
  try {
    yield* given;
  } catch (cause) {
    throw textOf(cause, 'stack') === undefined ? new Error(messageOf(cause), { cause }) : cause;
  }
}

export function alreadyRead(): UsageError {
  return new UsageError(
    'The body is a stream that has already been read. To send it again, give body a function that makes a new stream.',
    { code: 'BODY_CONSUMED' },
  );
}
