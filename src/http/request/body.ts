import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { messageOf } from '../../core/thrown.js';
import { bodyFailed, outcomeOfUnsent } from '../errors.js';
import type { RequestOptions } from '../types.js';
import { encodeFields } from './fields.js';
import { isStreamSource, Upload } from './upload.js';

/** A request's body in a form that every attempt sends alike. */
export interface Payload {
  content: string | Uint8Array | Blob | Upload;
  /** The `content-type`, unless the caller sets one. */
  type: string | undefined;
}

const FORM = 'application/x-www-form-urlencoded';

/** The body that a request's options describe. Only a multipart form needs waiting for. */
export function readPayload(
  options: Pick<RequestOptions, 'json' | 'form' | 'body'>,
): Payload | Promise<Payload> | undefined {
  const { json, form } = options;
  const body = options.body ?? undefined;
  if (Number(json !== undefined) + Number(form !== undefined) + Number(body !== undefined) > 1) {
    throw new UsageError('A request takes one of json, form and body.');
  }
  if (json !== undefined) return { content: writeJson(json), type: 'application/json' };
  if (form !== undefined) return { content: encodeFields(form, 'form'), type: FORM };
  return body === undefined ? undefined : readBody(body);
}

function readBody(body: unknown): Payload | Promise<Payload> {
  if (typeof body === 'string') return { content: body, type: 'text/plain;charset=UTF-8' };
  if (body instanceof URLSearchParams) return { content: body.toString(), type: FORM };
  if (body instanceof Blob) return { content: body, type: body.type || undefined };
  if (body instanceof ArrayBuffer) return { content: Buffer.from(body), type: undefined };
  if (ArrayBuffer.isView(body)) {
    return { content: Buffer.from(body.buffer, body.byteOffset, body.byteLength), type: undefined };
  }
  if (isStreamSource(body)) return { content: new Upload(body), type: undefined };
  if (Object.prototype.toString.call(body) === '[object FormData]') {
    return writeMultipart(body as FormData);
  }
  throw new UsageError(
    `body must be text, bytes, a Blob, a FormData, a URLSearchParams or a stream, not ${show(body)}. To send a value as JSON, use json.`,
  );
}

function writeJson(value: unknown): string {
  try {
    const written: string | undefined = JSON.stringify(value);
    if (written === undefined) throw new TypeError(`it is ${show(value)}`);
    return written;
  } catch (cause) {
    throw new UsageError(`json cannot be written as JSON: ${messageOf(cause)}`, { cause });
  }
}

/** Written once, since a new boundary would make a retry look like another request under the same key. */
async function writeMultipart(given: FormData): Promise<Payload> {
  // Each copy of undici knows only its own FormData, and sends another's as "[object FormData]".
  const form = new FormData();
  for (const [name, value] of given) form.append(name, value);
  const written = new Response(form);
  const type = written.headers.get('content-type') ?? undefined;
  const bytes = await written.arrayBuffer().catch((cause: unknown) => {
    throw bodyFailed('the request', outcomeOfUnsent(), cause);
  });
  return { content: Buffer.from(bytes), type };
}
