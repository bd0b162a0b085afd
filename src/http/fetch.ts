import { Readable } from 'node:stream';
import { type Outcome, UsageError } from '../core/errors.js';
import { isOurs, noteNoneRan, noteOutcome, outcomeOf, withOutcome } from '../core/outcome.js';
import { isInstance } from '../core/thrown.js';
import { HEADER, readFlag } from '../wire/headers.js';
import type { Caller } from './caller.js';
import { RequestError } from './errors.js';
import { addHeaders } from './request/headers.js';
import { SdkRequest } from './resends.js';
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
  // A list of pairs can name a header twice.
  const outgoing = addHeaders(
    {},
    Array.isArray(headers) ? new Headers(headers) : ((headers ?? undefined) as RequestHeaders),
  );
  const options: RequestOptions = {
    headers: outgoing,
    body: (init?.body as RequestBody | undefined) ?? (request?.body && (await bodyOf(request))),
    signal: (init?.signal === undefined ? request?.signal : init.signal) ?? undefined,
    redirect: init?.redirect ?? request?.redirect,
    responseType: 'stream',
  };
  const answers = new Map<unknown, [Answer, Hop]>();
  const witness = (result: object, ...source: [Answer, Hop]): void =>
    void answers.set(result, source);
  const sdk = new SdkRequest(caller.origin, outgoing);
  try {
    const result = await caller.call(method, request?.url ?? (input as string), options, witness);
    const source = answers.get(result);
    // A body that is still arriving may break off, and the SDK then send the request again.
    if (source && !(source[0].body instanceof Readable)) sdk.settled();
    else sdk.ended('unknown');
    return source ? toResponse(...source) : result;
  } catch (error) {
    const source = answers.get(error);
    if (source && readFlag(source[0].headers[HEADER.replayed])) sdk.settled();
    const outcome = sdk.ended(outcomeOf(error));
    if (source && source[0].status <= LAST_STATUS) return marked(toResponse(...source), outcome);
    // SDKs know a network failure by this type and message.
    const isNetwork = isInstance(error, RequestError) && NETWORK_FAILURES.has(error.code);
    const failure = withOutcome(
      isNetwork ? new TypeError('fetch failed', { cause: error }) : error,
      outcome,
    );
    // An abort's reason can end other calls too, so it proves nothing of this one.
    const isEvidence = isOurs(error) && error !== options.signal?.reason;
    if (isEvidence && outcome === 'not-run' && sdk.accountedFor) noteNoneRan(failure as object);
    throw failure;
  }
}

/** An SDK makes its error from the status and headers alone, so doubt that they hide goes in a header. */
function marked(response: Response, outcome: Outcome): Response {
  const mark = response.headers.get(HEADER.outcome);
  const looksCertain = mark === null ? response.status < 500 : mark === 'not-run';
  if (outcome === 'unknown' && looksCertain) response.headers.set(HEADER.outcome, outcome);
  noteOutcome(response, outcome);
  return response;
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
