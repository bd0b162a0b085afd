import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context } from 'hono';
import type { Answer } from '../../wire/problem.js';
import {
  ABOUT_THE_BODY,
  type HeaderValues,
  headersSince,
  isEventStream,
} from '../captured-headers.js';
import { type Failure, originOf } from '../failure.js';
import type { Decide, Outgoing, ResponseHead } from '../middleware.js';
import { onClose } from '../node/close.js';
import { type Draft, screen } from '../screen.js';
import { stoppedAtValidator } from './errors.js';
import { readUpTo, rejoin, textAtHand } from './streams.js';

/** What `@hono/node-server` gives as a context's `env`. */
export interface NodeBindings {
  readonly incoming?: IncomingMessage;
  readonly outgoing?: ServerResponse;
}

interface Capturing {
  readonly limit: number;
  readonly decide: Decide;
  readonly before: HeaderValues;
}

/** Requests whose response is a middleware's own, and so may carry a mark. */
const trusted = new WeakSet<Context>();

/** One middleware's hold on a Hono response. Hono is an onion, so each does its own work on the way out. */
export class HonoOutgoing implements Outgoing, ResponseHead, Draft {
  private readonly hooks: ((head: ResponseHead) => void)[] = [];
  private readonly listeners: ((status: number) => void)[] = [];
  private capturing: Capturing | undefined = undefined;

  constructor(private readonly context: Context) {}

  get status(): number {
    return this.context.res.status;
  }

  private get failure(): Failure | undefined {
    const { error } = this.context;
    return error && { error };
  }

  getHeader(name: string): unknown {
    return this.context.res.headers.get(name) ?? undefined;
  }

  hasHeader(name: string): boolean {
    return this.context.res.headers.has(name);
  }

  setHeader(name: string, value: string): void {
    // Once there is a response, Hono copies it for each change, and streams the copy's body.
    if (this.context.finalized && this.getHeader(name) === value) return;
    this.context.header(name, value);
  }

  removeHeader(name: string): void {
    this.context.header(name, undefined);
  }

  presetHeaders(hook: (head: ResponseHead) => void): void {
    hook(this);
  }

  beforeSend(hook: (head: ResponseHead) => void): void {
    this.hooks.push(hook);
  }

  onAnswered(listener: (status: number) => void): void {
    this.listeners.push(listener);
  }

  onClose(listener: (sent: boolean) => void): void {
    const { incoming, outgoing } = (this.context.env ?? {}) as NodeBindings;
    if (incoming && outgoing) return onClose(incoming, outgoing, listener);
    // With no socket to watch, as under `app.request`, a response counts as sent once it is made.
    const { signal } = this.context.req.raw;
    if (signal.aborted) return listener(false);
    const left = (): void => listener(false);
    signal.addEventListener('abort', left, { once: true });
    this.listeners.push(() => {
      signal.removeEventListener('abort', left);
      if (!signal.aborted) queueMicrotask(() => listener(true));
    });
  }

  capture(limit: number, decide: Decide): void {
    // Reading `context.res` this early would have Hono copy the handler's response.
    this.capturing = { limit, decide, before: valuesOf(this.context.newResponse(null).headers) };
  }

  /** Sends a middleware's own answer. */
  async respond(answer: Answer): Promise<void> {
    trusted.add(this.context);
    this.replace(answer, valuesOf(this.context.res.headers));
    await this.finish();
  }

  /** Runs the rest of the application, and then sees its response out. */
  async run(next: () => Promise<void>): Promise<void> {
    try {
      await next();
      await this.finish();
    } catch (error) {
      await this.capturing?.decide({ status: 500, headers: {}, body: '', origin: 'error', error });
      for (const listener of this.listeners) listener(500);
      throw error;
    }
  }

  private async finish(): Promise<void> {
    const { context, capturing } = this;
    if (!context.finalized) throw new Error('The handler returned no response.');
    if (!trusted.has(context)) {
      const substitute = screen(this, this.failure);
      if (substitute) this.replace(substitute, valuesOf(context.res.headers));
    }
    if (capturing) await this.hold(capturing);

    for (const hook of this.hooks) hook(this);
    for (const listener of this.listeners) listener(this.status);
  }

  private async hold({ limit, decide, before }: Capturing): Promise<void> {
    const response = this.context.res;
    const { status, headers } = response;
    const endless = isEventStream(headers.get('content-type'));
    const text = endless ? undefined : textAtHand(response);
    const start = endless || text !== undefined ? undefined : await readUpTo(response.body, limit);
    const whole = start?.rest ? undefined : (start?.bytes ?? text);
    this.capturing = undefined;
    const replacement = await decide({
      status,
      headers: headersSince(before, valuesOf(headers)),
      body: whole !== undefined && Buffer.byteLength(whole) <= limit ? whole : undefined,
      origin:
        status >= 400 && stoppedAtValidator(this.context) ? 'validation' : originOf(this.failure),
      error: this.context.error,
    });
    if (replacement) {
      (start ? start.rest : response.body)?.cancel().catch(() => {});
      trusted.add(this.context);
      this.replace(replacement, before);
    } else if (start) {
      this.put(
        new Response(start.bytes.length > 0 ? rejoin(start) : null, {
          status,
          statusText: response.statusText,
          headers,
        }),
      );
    }
  }

  private replace(answer: Answer, base: HeaderValues): void {
    for (const name of ABOUT_THE_BODY) delete base[name];
    const headers = new Headers();
    for (const [name, value] of Object.entries({ ...base, ...answer.headers })) {
      for (const each of [value].flat()) headers.append(name, String(each));
    }
    const body = answer.body.length > 0 ? answer.body : null;
    this.put(new Response(body, { status: answer.status, headers }));
  }

  private put(response: Response): void {
    // Hono copies the old response's headers onto a new one, unless the old one is cleared first.
    this.context.res = undefined;
    this.context.res = response;
  }
}

function valuesOf(headers: Headers): HeaderValues {
  const values: HeaderValues = Object.fromEntries(headers);
  if (values['set-cookie'] !== undefined) values['set-cookie'] = headers.getSetCookie();
  return values;
}
