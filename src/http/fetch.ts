import { Readable } from 'node:stream';
import { UsageError } from '../core/errors.js';
import { noteOutcome } from '../core/outcome.js';
import type { Caller } from './caller.js';
import { RequestError } from './errors.js';
import type { Answer } from './transport/exchange.js';
import type { Hop } from './transport/redirect.js';
import type { RequestBody, RequestHeaders, RequestOptions } from './types.js';

const WITHOUT_BODY = new Set([204, 205, 304]);
const NETWORK_FAILURES = new Set(['CONNECTION_FAILED', 'CONNECTION_LOST', 'REDIRECT_FAILED']);
/** The highest status that a `Response` can be made with. */
const LAST_STATUS = 599;

/** `fetch`, under a client's policy: an error status is retried, and the last one is returned. */
export async function protectedFetch(
  caller: Caller,
  input: string | URL | Request,
  init?: RequestInit | null,
): Promise<unknown> {
  // By shape, as the request may come from another copy of undici than Node's own.
  const request = typeof (input as Request)?.url === 'string' ? (input as Request) : undefined;
  if (init?.integrity || request?.integrity) {
    throw new UsageError('client.fetch does not check integrity. Hash the body that it returns.');
  }
  const method = (init?.method ?? request?.method ?? 'GET').toUpperCase();
  const headers = init?.headers ?? request?.headers;
  const options: RequestOptions = {
    // A list of pairs can name a header twice.
    headers: Array.isArray(headers) ? new Headers(headers) : (headers as RequestHeaders),
    body: (init?.body as RequestBody | undefined) ?? (request?.body && (await bodyOf(request))),
    signal: (init?.signal === undefined ? request?.signal : init.signal) ?? undefined,
    redirect: init?.redirect ?? request?.redirect,
    responseType: 'stream',
  };
  const answers = new Map<unknown, [Answer, Hop]>();
  const witness = (result: object, ...source: [Answer, Hop]): void =>
    void answers.set(result, source);
  try {
    const result = await caller.call(method, request?.url ?? (input as string), options, witness);
    const source = answers.get(result);
    return source ? toResponse(...source) : result;
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const source = answers.get(error);
    const response = source && source[0].status <= LAST_STATUS ? toResponse(...source) : undefined;
    if (!response && !NETWORK_FAILURES.has(error.code)) throw error;
    // SDKs know a network failure by this type and message.
    const result = response ?? new TypeError('fetch failed', { cause: error });
    noteOutcome(result, error.outcome);
    if (response) return response;
    throw result;
  }
}

/** A request's body as bytes, which can be sent again, unless it was made from a stream. */
async function bodyOf(request: Request): Promise<RequestBody | null> {
  let copy: Request;
  try {
    // The Fetch standard refuses this mode for a body made from a stream, and shows it no other way.
    copy = new (request.constructor as typeof Request)(request, {
      method: 'POST',
      mode: 'no-cors',
    });
  } catch {
    return request.body;
  }
  return copy.arrayBuffer();
}

function toResponse(answer: Answer, hop: Hop): Response {
  const { status } = answer;
  // A `Response` refuses a reason phrase in most of the world's languages.
  const statusText = /^[ -~]*$/.test(answer.statusText) ? answer.statusText : '';
  const hasBody = hop.method !== 'HEAD' && !WITHOUT_BODY.has(status);
  const response = new Response(hasBody ? webBody(answer) : null, { status, statusText });
  for (const [name, value] of Object.entries(answer.headers)) {
    if (typeof value === 'string') response.headers.append(name, value);
    else for (const each of value ?? []) response.headers.append(name, each);
  }
  return locate(response, hop);
}

function webBody({ body, bodyError }: Answer): ReadableStream | Buffer {
  if (bodyError) return new ReadableStream({ start: (stream) => stream.error(bodyError) });
  if (!(body instanceof Readable)) return body;
  // Readable.toWeb would count its buffer in chunks, and turn a timeout into an AbortError.
  const chunks = body[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await chunks.next();
      if (done) stream.close();
      else stream.enqueue(value);
    },
    cancel: () => void body.destroy(),
  });
}

/** The constructor has no way to set where a response came from. */
function locate(response: Response, hop: Hop): Response {
  return Object.defineProperties(response, {
    url: { value: hop.origin + hop.target },
    redirected: { value: hop.redirects > 0 },
    clone: { value: () => locate(Response.prototype.clone.call(response), hop) },
  });
}
