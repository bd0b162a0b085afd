import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Answer } from '../../wire/problem.js';
import { type HeaderValues, headersSince, isEventStream } from '../captured-headers.js';
import { type Failure, originOf } from '../failure.js';
import type { Captured, Decide, Outgoing, ResponseHead } from '../middleware.js';
import { screen } from '../screen.js';
import { onClose } from './close.js';
import { NodeHead } from './head.js';
import { setHead, setHeaders } from './headers.js';
import { HeldBody, type WriteArguments } from './held-body.js';
import { disguise, type Methods, raise, type Tap, tap, tapOf, unmute } from './tap.js';

/** Whatever keeps the headers set so far. Fastify keeps its own until it sends. */
export interface HeaderSource {
  getHeaders(): HeaderValues;
}

/** The tap on a response, if a middleware has seen it. */
export function outgoingOf(response: ServerResponse): NodeOutgoing | undefined {
  return tapOf(response) as NodeOutgoing | undefined;
}

/**
 * A tap on Node's own response, below Express, Fastify and Nest alike. It sees the bytes that they
 * send, after every serializer and hook, so a replay needs none of those to run again.
 */
export class NodeOutgoing implements Outgoing, Tap {
  /** Set by the adapter, if the handler threw. */
  failure: Failure | undefined = undefined;
  ended = false;
  below: Methods | undefined = undefined;
  /** Nothing written; holding what is written; waiting for a decision; letting it out; dropping it. */
  private phase: 'open' | 'holding' | 'deciding' | 'passing' | 'dropping' = 'open';
  private own = false;
  private headed = false;
  private disguised = false;
  private heldStatus = 0;
  private held: HeldBody | undefined = undefined;
  private endCallback: (() => void) | undefined = undefined;
  private capturing: { limit: number; decide: Decide; before: HeaderValues } | undefined =
    undefined;
  private hooks: ((head: ResponseHead) => void)[] | undefined = undefined;
  private listeners: ((status: number) => void)[] | undefined = undefined;
  private inner: Methods;
  private readonly head: NodeHead;

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly source: HeaderSource,
  ) {
    this.inner = tap(response, this);
    this.head = new NodeHead(response);
  }

  /** Whether the application has written something that has not gone out. */
  get isHolding(): boolean {
    return this.phase === 'holding' || this.phase === 'deciding';
  }

  beforeSend(hook: (head: ResponseHead) => void): void {
    (this.hooks ??= []).push(hook);
  }

  onAnswered(listener: (status: number) => void): void {
    if (this.ended) listener(this.head.status);
    else (this.listeners ??= []).push(listener);
  }

  onClose(listener: (sent: boolean) => void): void {
    onClose(this.request, this.response, listener);
  }

  capture(limit: number, decide: Decide): void {
    this.inner = raise(this.response, this, this.inner);
    this.capturing = { limit, decide, before: this.source.getHeaders() };
  }

  /** Sends a middleware's own answer, unless something else has answered meanwhile. */
  respond(answer: Answer): void {
    if (this.phase !== 'open') return;
    this.own = true;
    // Node discards an unread body by itself, but not one that was read in part.
    this.request.resume();
    if (this.source !== this.response) setHeaders(this.response, this.source.getHeaders());
    setHead(this.response, answer);
    this.response.end(answer.body);
  }

  writeHead(status: number, reason: unknown, headers: unknown): void {
    const { response } = this;
    if (this.phase === 'passing' || (this.phase === 'dropping' && !response.headersSent)) {
      this.inner.writeHead.call(response, status, reason, headers);
    } else if (this.phase === 'open') {
      this.headed = true;
      this.head.take(status, reason, headers);
      if (this.capturing && !this.isEventStream()) return;
      if (this.begin() === 'passing')
        this.inner.writeHead.call(response, status, this.head.handOver());
      else if (this.capturing) this.decide(false);
    }
  }

  write(given: WriteArguments): boolean {
    this.implyHead();
    if (this.begin() === 'passing') return this.inner.write.apply(this.response, given) as boolean;
    const callback = (this.held && !this.ended ? this.held : new HeldBody()).add(given);
    if (callback) process.nextTick(callback);
    if (this.phase === 'holding') {
      if (!this.disguised) this.response.once('close', () => this.cutShort());
      this.disguise();
      if (this.isTooLong() || this.isEventStream()) this.decide(false);
    }
    return this.phase !== 'deciding';
  }

  end(given: WriteArguments): void {
    this.implyHead();
    const first = !this.ended;
    const phase = this.begin();
    this.ended = true;
    if (phase === 'passing') this.inner.end.apply(this.response, given);
    if (!first) return;
    if (phase === 'dropping') new HeldBody().add(given)?.();
    else this.endCallback = this.held?.add(given);
    if (phase === 'holding') this.decide(!this.isTooLong());
    if (this.listeners) for (const listener of this.listeners) listener(this.head.status);
  }

  /** Does what Node would, as later middleware wraps `writeHead` to add headers such as a session's cookie. */
  private implyHead(): void {
    if (this.capturing && !this.headed && this.phase === 'open')
      this.response.writeHead(this.head.status);
  }

  /** Settles what becomes of the response, on the first sign of it. */
  private begin(): NodeOutgoing['phase'] {
    if (this.phase !== 'open') return this.phase;
    const substitute = this.own ? undefined : screen(this.head, this.failure);
    if (this.capturing) {
      this.phase = 'holding';
      this.held = new HeldBody();
      this.heldStatus = this.head.status;
      if (substitute) {
        const captured: Captured = { ...substitute, origin: 'error', error: this.failure?.error };
        this.follow(this.capturing.decide(captured), substitute);
      }
    } else if (substitute) {
      this.replace(substitute);
    } else {
      this.pass();
    }
    return this.phase;
  }

  /** Express meets an error in the middle of a body by closing the connection, and never calls `end`. */
  private cutShort(): void {
    if (this.phase !== 'holding' || !this.failure) return;
    this.heldStatus = 500;
    this.decide(false);
  }

  private isEventStream(): boolean {
    return isEventStream(this.head.getHeader('content-type'));
  }

  private isTooLong(): boolean {
    return (this.held?.bytes ?? 0) > (this.capturing?.limit ?? 0);
  }

  private decide(whole: boolean): void {
    if (!this.capturing || this.phase !== 'holding') return;
    const captured: Captured = {
      status: this.heldStatus,
      headers: headersSince(this.capturing.before, this.head.all()),
      body: whole ? this.held?.whole() : undefined,
      origin: originOf(this.failure),
      error: this.failure?.error,
    };
    this.follow(this.capturing.decide(captured), undefined);
  }

  private follow(decision: ReturnType<Decide>, otherwise: Answer | undefined): void {
    if (!(decision instanceof Promise)) return this.release(decision, otherwise);
    this.phase = 'deciding';
    this.disguise();
    void decision
      .then((answer) => this.release(answer, otherwise))
      // Node refuses a bad status or length by throwing, and the handler is no longer there to catch it.
      .catch((error: Error) => this.response.destroy(error));
  }

  private release(replacement: Answer | undefined, otherwise: Answer | undefined): void {
    const { response, held, inner } = this;
    this.held = undefined;
    this.phase = 'passing';
    if (this.disguised) unmute(response, inner);
    if (replacement) {
      this.head.handOver();
      for (const name of response.getHeaderNames()) response.removeHeader(name);
      setHeaders(response, this.capturing?.before);
    }
    const answer = replacement ?? otherwise;
    if (answer) return this.replace(answer);
    response.statusCode = this.heldStatus;
    this.pass();
    const headers = this.head.handOver();
    if (headers) inner.writeHead.call(response, this.heldStatus, headers);
    if (this.ended) inner.end.call(response, held?.whole(), this.endCallback);
    else if (inner.write.call(response, held?.whole())) response.emit('drain');
  }

  private replace(answer: Answer): void {
    const { response } = this;
    this.head.spread();
    if (this.request.httpVersionMajor === 1) response.statusMessage = '';
    setHead(response, answer);
    this.pass();
    this.inner.end.call(response, answer.body, this.endCallback);
    this.phase = 'dropping';
    if (!this.ended) response.emit('drain');
  }

  private pass(): void {
    this.phase = 'passing';
    if (this.hooks) for (const hook of this.hooks) hook(this.head);
  }

  private disguise(): void {
    if (this.disguised) return;
    this.disguised = true;
    disguise(this.response);
  }
}
