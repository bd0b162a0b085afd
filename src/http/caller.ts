import { LRUCache } from 'lru-cache';
import type { Attempt } from '../core/attempt.js';
import type { Duration } from '../core/duration.js';
import { Emitter } from '../core/emitter.js';
import { RejectedError } from '../core/errors.js';
import { HookList } from '../core/hook-list.js';
import type { Policy } from '../core/policy.js';
import { isInstance } from '../core/thrown.js';
import { pipeline } from '../policies/pipeline/pipeline.js';
import { timeout } from '../policies/timeout/timeout.js';
import { HttpAttempt } from './attempt.js';
import { HttpError, outcomeOfUnsent } from './errors.js';
import { intercepted } from './intercept.js';
import type { ClientSettings } from './options.js';
import { readPayload } from './request/body.js';
import type { Outgoing } from './request/headers.js';
import { isRenewingFor } from './request/renewal.js';
import {
  checkRequestOptions,
  ownOutcome,
  PreparedRequest,
  type Witness,
} from './request/request.js';
import { Upload } from './request/upload.js';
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
  readonly origin: string;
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
    this.origin = settings.baseUrl.origin;
    this.policy = settings.policy ?? sharedPolicy(settings);
    this.events = new Emitter(settings.logger);
    this.sender = new Sender(this.name, settings, this.events, this.policy);
  }

  async call(
    method: string,
    path: string | URL,
    options = NO_OPTIONS,
    witness?: Witness,
  ): Promise<unknown> {
    const { counts } = this;
    let upload: Upload | undefined;
    // Calls in flight may need a renewal to finish, and closing waits for them.
    const isLate = this.closed !== undefined && !isRenewingFor(this.policy);
    counts.calls++;
    counts.inFlight++;
    try {
      checkRequestOptions(options);
      const read = readPayload(options);
      const payload = read instanceof Promise ? await read : read;
      if (payload?.content instanceof Upload) upload = payload.content;
      if (isLate) throw this.closedError();
      const prepared = new PreparedRequest(this.settings, method, path, options, payload, witness);
      const result = await this.policyFor(options.timeout).run(
        (call) => this.attempt(prepared, new HttpAttempt(call as Attempt)),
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
      origin: this.origin,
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

  private attempt(request: PreparedRequest, attempt: HttpAttempt): Promise<HttpResponse> {
    this.counts.attempts++;
    const watched = this.events.active || this.interceptors.all.length > 0;
    return watched ? this.watchedAttempt(request, attempt) : this.sender.send(request, attempt);
  }

  private async watchedAttempt(
    request: PreparedRequest,
    attempt: HttpAttempt,
  ): Promise<HttpResponse> {
    const { events, sender } = this;
    const interceptors = this.interceptors.all;
    const { clock } = this.settings;
    const info = sender.describe(request, attempt.call);
    const send = (added?: Outgoing): Promise<HttpResponse> => sender.send(request, attempt, added);
    const started = clock.now();
    try {
      const response = await (interceptors.length > 0
        ? intercepted(interceptors, info, attempt.call, send)
        : send());
      events.emit('succeeded', {
        ...info,
        status: response.status,
        duration: clock.now() - started,
      });
      return response;
    } catch (error) {
      const status = isInstance(error, HttpError) ? error.status : undefined;
      const outcome = attempt.unsent ? 'not-run' : ownOutcome(error);
      events.emit('failed', { ...info, status, duration: clock.now() - started, error, outcome });
      throw error;
    }
  }

  private policyFor(limit: Duration | undefined): Policy<unknown> {
    if (!isRenewingFor(this.policy))
      return limit === undefined ? this.policy : this.limitedTo(limit);
    // The calls that wait for this one may fill the bulkhead, or be a half-open breaker's only probe.
    const { clock, logger, attemptTimeout = '10s' } = this.settings;
    return timeout(limit ?? attemptTimeout, { name: `${this.name}.renewal`, clock, logger });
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
    return new RejectedError(message, { code: 'CLOSED', outcome: outcomeOfUnsent() });
  }
}
