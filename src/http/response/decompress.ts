import { constants } from 'node:buffer';
import { Duplex, pipeline, Readable, Transform } from 'node:stream';
import { promisify } from 'node:util';
import * as zlib from 'node:zlib';
import { tooLarge, unusableResponse } from '../errors.js';
import type { Answer, Reading } from '../transport/exchange.js';
import type { ResponseHeaders } from '../types.js';

interface Decoder {
  whole: (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;
  stream(): Duplex;
  /** Nothing, in this coding. */
  empty: Buffer;
}

/** What requests ask for. Servers disagree on what `deflate` means, so it is only accepted. */
export const ACCEPT_ENCODING = 'gzip, br';

const MOST_LAYERS = 3;
const UNZIP: Decoder = {
  whole: promisify(zlib.unzip),
  stream: zlib.createUnzip,
  empty: zlib.gzipSync(''),
};
const inflateRaw = promisify(zlib.inflateRaw);
const DEFLATE: Decoder = {
  whole: (bytes, options) => (isWrapped(bytes) ? UNZIP.whole : inflateRaw)(bytes, options),
  stream: () => Duplex.from(inflateStream),
  empty: UNZIP.empty,
};
const BROTLI: Decoder = {
  whole: promisify(zlib.brotliDecompress),
  stream: zlib.createBrotliDecompress,
  empty: Buffer.of(0x3b),
};
const DECODERS = new Map<string, Decoder>([
  ['gzip', UNZIP],
  ['x-gzip', UNZIP],
  ['deflate', DEFLATE],
  ['br', BROTLI],
]);

/** Replaces an answer's body with what was compressed into it. */
export async function decode(answer: Answer, { label, maxResponseSize }: Reading): Promise<void> {
  const { body, headers } = answer;
  try {
    if (body instanceof Readable)
      answer.body = decompressStream(body, headers, maxResponseSize, label);
    else if (body.length > 0) answer.body = await decompress(body, headers, maxResponseSize, label);
  } catch (error) {
    if (answer.status < 300) throw error;
    answer.body = Buffer.alloc(0);
    answer.bodyError = error;
  }
}

/** The decoders to apply, in order. As with `fetch`, a body in an unknown coding is left as it came. */
function decodersFor(headers: ResponseHeaders, label: string): Decoder[] {
  const codings = (headers['content-encoding'] ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  if (codings.length > MOST_LAYERS) {
    const message = `The response to ${label} is compressed more than ${MOST_LAYERS} times over.`;
    throw unusableResponse('INVALID_RESPONSE', message);
  }
  const decoders = codings.filter((name) => name !== 'identity').map((name) => DECODERS.get(name));
  return decoders.every((decoder) => decoder !== undefined) ? decoders.reverse() : [];
}

/** Undoes a whole body's `content-encoding`, and stops as soon as the result passes `limit`. */
async function decompress(
  bytes: Buffer,
  headers: ResponseHeaders,
  limit: number,
  label: string,
): Promise<Buffer> {
  const maxOutputLength = Math.min(limit, constants.MAX_LENGTH);
  let decoded = bytes;
  for (const decoder of decodersFor(headers, label)) {
    decoded = await decoder
      .whole(decoded, { maxOutputLength })
      .catch((cause: { code?: string }) => {
        if (cause.code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(label, limit);
        const message = `The response to ${label} does not match its content-encoding.`;
        throw unusableResponse('INVALID_RESPONSE', message, cause);
      });
  }
  return decoded;
}

/** The same for a body that is still arriving. */
function decompressStream(
  raw: Readable,
  headers: ResponseHeaders,
  limit: number,
  label: string,
): Readable {
  let stages: Duplex[];
  try {
    stages = decodersFor(headers, label).flatMap((each) => [
      ifEmpty(each.empty),
      each.stream(),
      sizeLimit(limit, label),
    ]);
  } catch (error) {
    raw.destroy();
    throw error;
  }
  // The last stage is destroyed with any stage's error, which is how its reader hears of it.
  if (stages.length > 0) pipeline([raw, ...stages], () => {});
  return stages.at(-1) ?? raw;
}

/** Whether `deflate` data begins with a zlib or gzip header. Some servers leave the header off. */
function isWrapped([first = 0]: Buffer): boolean {
  return (first & 0x0f) === 0x08 || first === 0x1f;
}

/** Picks the way to inflate when the first byte has come. */
async function* inflateStream(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const inflate = isWrapped(first.value) ? zlib.createUnzip() : zlib.createInflateRaw();
  inflate.write(first.value);
  yield* pipeline({ [Symbol.asyncIterator]: () => chunks }, inflate, () => {});
}

/** Servers label even a body of no bytes with their coding, which zlib takes for one cut short. */
function ifEmpty(substitute: Buffer): Transform {
  let size = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      size += chunk.length;
      done(null, chunk);
    },
    flush: (done) => done(null, size === 0 ? substitute : undefined),
  });
}

function sizeLimit(limit: number, label: string): Transform {
  let size = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      size += chunk.length;
      done(size > limit ? tooLarge(label, limit) : null, chunk);
    },
  });
}
