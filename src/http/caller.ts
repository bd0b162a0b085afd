import { LRUCache } from 'lru-cache';
import type { Attempt } from '../core/attempt.js';
import type { Duration } from '../core/duration.js';
import { Emitter } from '../core/emitter.js';
import { RejectedError } from '../core/errors.js';
import { HookList } from '../core/hook-list.js';
import { noteOutcome } from '../core/outcome.js';
import type { Policy } from '../core/policy.js';
import { pipeline } from '../policies/pipeline/pipeline.js';
import { timeout } from '../policies/timeout/timeout.js';
import { HttpError } from './errors.js';
import type { ClientSettings } from './options.js';
import { readPayload } from './request/body.js';
import { addHeaders, type Outgoing } from './request/headers.js';
import {
  checkRequestOptions,
  ownOutcome,
  PreparedRequest,
  type Witness,
} from './request/request.js';
import type { Upload } from './request/upload.js';
import { Sender } from './sender.js';
import { sharedPolicy } from './sharing.js';
import type {
  HttpClientEvents,
  HttpClientStats,
  HttpResponse,
  Interceptor,
  RequestOptions,
} from './types.js';

const NO_OPTIONS: RequestOptions = {};
const MOST_REQUEST_TIMEOUTS = 32;

/** A client's state: it runs each call under the policy, and counts and reports the attempts. */
export class Caller {
  readonly name: string;
  readonly policy: Policy<unknown>;
  readonly events: Emitter<HttpClientEvents>;
  readonly interceptors = new HookList<Interceptor>();
  private readonly sender: Sender;
  private readonly counts = { calls: 0, inFlight: 0, failures: 0, attempts: 0 };

  private limited:
    | { observers: object; policies: LRUCache<Duration, Policy<unknown>> }
    | undefined = undefined;
  private closed: Promise<void> | undefined = undefined;
  private drained: (() => void) | undefined = undefined;

  constructor(private readonly settings: ClientSettings) {
    this.name = settings.name ?? settings.baseUrl.host;
    this.policy = settings.policy ?? sharedPolicy(settings);
    this.events = new Emitter(settings.logger);
    this.sender = new Sender(this.name, settings, this.events);
  }

  async call(
    method: string,
    path: string | URL,
    options = NO_OPTIONS,
    witness?: Witness,
  ): Promise<unknown> {
    const { counts } = this;
    let upload: Upload | undefined;
    counts.calls++;
    counts.inFlight++;
    try {
      if (this.closed) throw this.closedError();
      checkRequestOptions(options);
      const read = readPayload(options);
      const payload = read instanceof Promise ? await read : read;
      const prepared = new PreparedRequest(this.settings, method, path, options, payload, witness);
      upload = prepared.upload;
      const policy = options.timeout === undefined ? this.policy : this.limitedTo(options.timeout);
      const result = await policy.run(
        (call) => this.attempt(prepared, call as Attempt),
        prepared.runOptions(),
      );
      // A server that streams its answer may still be reading the request.
      if (prepared.streaming && prepared.upload?.started) upload = undefined;
      return result;
    } catch (error) {
      counts.failures++;
      throw error;
    } finally {
      upload?.dispose();
      if (--counts.inFlight === 0) this.drained?.();
    }
  }

  stats(): HttpClientStats {
    return {
      name: this.name,
      origin: this.settings.baseUrl.origin,
      ...this.counts,
      connections: this.sender.pool.stats(),
      policy: this.policy.stats(),
    };
  }

  close(): Promise<void> {
    this.closed ??= new Promise<void>((resolve) => {
      this.drained = resolve;
      if (this.counts.inFlight === 0) resolve();
    }).then(() => this.sender.pool.closeIfUnused());
    return this.closed;
  }

  private attempt(request: PreparedRequest, call: Attempt): Promise<HttpResponse> {
    this.counts.attempts++;
    call.unsent = true;
    const watched = this.events.active || this.interceptors.all.length > 0;
    return watched ? this.watchedAttempt(request, call) : this.sender.send(request, call);
  }

  private async watchedAttempt(request: PreparedRequest, call: Attempt): Promise<HttpResponse> {
    const { events, sender } = this;
    const interceptors = this.interceptors.all;
    const { clock } = this.settings;
    const info = sender.describe(request, call);
    let sent: unknown;
    const keep = <Result>(result: Result): Result => (sent = result);
    const through = (index: number, added: Outgoing): Promise<HttpResponse> =>
      interceptors[index]?.(info, (more) => through(index + 1, addHeaders({ ...added }, more))) ??
      sender.send(request, call, added).then(keep, (error: unknown) => Promise.reject(keep(error)));
    const started = clock.now();
    try {
      const response = await through(0, {});
      events.emit('succeeded', {
        ...info,
        status: response.status,
        duration: clock.now() - started,
      });
      return response;
    } catch (error) {
      // An interceptor's own error says nothing of a request that has gone out.
      if (error !== sent && !call.unsent) noteOutcome(error, 'unknown');
      const status = error instanceof HttpError ? error.status : undefined;
      const outcome = call.unsent ? 'not-run' : ownOutcome(error);
      events.emit('failed', { ...info, status, duration: clock.now() - started, error, outcome });
      throw error;
    }
  }

  /** Kept by duration, since calls under one timeout policy share one timer. */
  private limitedTo(limit: Duration): Policy<unknown> {
    const { clock, logger } = this.settings;
    const name = `${this.name}.request`;
    // These are calls on the client's policy as much as any, so whatever observes it must see them.
    const { observers } = this.policy;
    if (this.limited?.observers !== observers) {
      const memoMethod = (duration: Duration): Policy<unknown> => {
        const policy = pipeline(timeout(duration, { name, clock, logger }), this.policy);
        for (const observer of observers) policy.observe(observer);
        return policy;
      };
      const policies = new LRUCache({ max: MOST_REQUEST_TIMEOUTS, memoMethod });
      this.limited = { observers, policies };
    }
    return this.limited.policies.memo(limit);
  }

  private closedError(): RejectedError {
    const message = `The client ${this.name} is closed, so the request was not sent. Make a new one.`;
    return new RejectedError(message, { code: 'CLOSED', outcome: 'not-run' });
  }
}
