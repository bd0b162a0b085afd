import type { Verdict } from '../../core/call.js';
import { UsageError } from '../../core/errors.js';
import { isThenable } from '../../core/guard.js';
import { show } from '../../core/show.js';
import type { Recover } from '../../idempotency/admission.js';
import { type CallerScope, keyId, newToken, submissionId } from '../../idempotency/identity.js';
import { settleKey } from '../../idempotency/settle.js';
import type { Claim, Eventually } from '../../idempotency/store.js';
import { HEADER, readIdempotencyKey } from '../../wire/headers.js';
import type { Answer } from '../../wire/problem.js';
import type { Exchange, Middleware, Observed, RequestBody } from '../middleware.js';
import { BODY_TOO_DEEP, bodyTooLarge, KEY_MISSING, keyInvalid, SCOPE_MISSING } from './answers.js';
import { fingerprintOf } from './fingerprint.js';
import { attachState, type HandlerState } from './handler-state.js';
import {
  type Doubt,
  type IdempotencyOptions,
  type RecoveredResponse,
  readSettings,
} from './options.js';
import { readVerdict } from './recovery.js';
import { type IdempotencyEvents, type IdempotencyStats, Reporter } from './reporter.js';
import { Runner } from './runner.js';

/** What the `idempotency` middleware offers beside handling requests. */
export interface IdempotencyControls extends Observed<IdempotencyEvents, IdempotencyStats> {
  /**
   * Settles a key whose outcome is unknown, as `recover` would on a retry: `'done'` keeps a response
   * for it, and `'absent'` lets it run again. Resolves to false if the key is not in doubt.
   */
  settle(
    key: { scope: CallerScope; key: string } | { id: string },
    verdict: Verdict<RecoveredResponse>,
  ): Promise<boolean>;
}

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);

/** Runs a request with an `Idempotency-Key` once, and gives its retries the same response. */
export function idempotency<Request>(
  options: IdempotencyOptions<Request>,
): Middleware<Request, IdempotencyControls> {
  const settings = readSettings(options);
  const { lease, retention, duplicateWindow, maxBodySize, recover, logger } = settings;
  const reporter = new Reporter(settings.clock, logger);
  const runner = new Runner(settings, reporter);
  const inProcess = 'inProcess' in settings.store && settings.store.inProcess === true;

  function handle(exchange: Exchange<Request>): Eventually<void> {
    const keyed = settings.methods.has(exchange.method);
    const transactional = settings.transaction !== undefined && !SAFE_METHODS.has(exchange.method);
    if ((!keyed && !transactional) || settings.skip?.(exchange.request)) return exchange.next();

    const reading = keyed ? readIdempotencyKey(exchange.header(HEADER.idempotencyKey)) : undefined;
    if (reading?.problem) return refuse(exchange, keyInvalid(reading.problem));
    if (keyed && !reading && settings.required) return refuse(exchange, KEY_MISSING);
    const claims = reading !== undefined || (keyed && duplicateWindow !== undefined);
    if (!claims && !transactional) return exchange.next();

    const state = attachState(exchange.request, reading?.key);
    if (!claims) return runUnclaimed(exchange, state);
    const scope = settings.scope(exchange.request);
    return isThenable(scope)
      ? Promise.resolve(scope).then((named) => readRequest(exchange, state, named))
      : readRequest(exchange, state, scope);
  }

  function readRequest(exchange: Exchange, state: HandlerState, named: unknown): Eventually<void> {
    const scope = readScope(named);
    if (scope === undefined) return cannotClaim(exchange, state, SCOPE_MISSING);
    const body = exchange.body(maxBodySize);
    return body instanceof Promise
      ? body.then((read) => claimKey(exchange, state, scope, read))
      : claimKey(exchange, state, scope, body);
  }

  function claimKey(
    exchange: Exchange,
    state: HandlerState,
    scope: CallerScope,
    body: RequestBody,
  ): Eventually<void> {
    if (body.kind === 'too-large') return cannotClaim(exchange, state, bodyTooLarge(maxBodySize));
    const fingerprint = fingerprintOf(exchange, body, inProcess && state.key !== undefined);
    if (fingerprint === undefined) return cannotClaim(exchange, state, BODY_TOO_DEEP);

    const { key } = state;
    const claim: Claim = {
      id: key === undefined ? submissionId(scope, fingerprint) : keyId(scope, key),
      fingerprint,
      token: newToken(),
      lease,
      retention: key === undefined ? (duplicateWindow as number) : retention,
    };
    const asked =
      recover && key !== undefined
        ? asking(claim, { key, scope, request: exchange.request })
        : undefined;
    return runner.run({ exchange, state, claim, recover: asked });
  }

  /** A client that sent no key asked for no promise, so it is not turned away for want of one. */
  function cannotClaim(exchange: Exchange, state: HandlerState, answer: Answer): Eventually<void> {
    return state.key === undefined ? runUnclaimed(exchange, state) : refuse(exchange, answer);
  }

  function runUnclaimed(exchange: Exchange, state: HandlerState): Eventually<void> {
    return runner.run({ exchange, state, claim: undefined, recover: undefined });
  }

  function refuse(exchange: Exchange, answer: Answer): void {
    reporter.rejected(undefined, 'invalid');
    exchange.respond(answer);
  }

  function asking(claim: Claim, doubt: Doubt<unknown>): Recover {
    return async () => {
      try {
        const verdict = readVerdict(
          'recover',
          (await recover?.(doubt)) as Verdict<RecoveredResponse>,
        );
        reporter.recovered(claim, verdict.state);
        return verdict;
      } catch (err) {
        logger.error(
          { err, key: doubt.key },
          'recover failed, so the idempotency key stays in doubt.',
        );
        return { state: 'unsure' };
      }
    };
  }

  return {
    needsBody: true,
    handle,
    controls: {
      on: (name, listener) => reporter.emitter.on(name, listener),
      stats: () => structuredClone(reporter.counts),
      async settle(target, verdict) {
        const id = 'id' in target ? target.id : keyId(target.scope, target.key);
        return settleKey(runner.store, { id, lease, retention }, readVerdict('settle', verdict));
      },
    },
  };
}

/** An object would turn into the same text for every caller, and so share their responses. */
function readScope(scope: unknown): CallerScope | undefined {
  if (scope == null || scope === '' || Number.isNaN(scope)) return undefined;
  if (typeof scope === 'string' || typeof scope === 'number' || typeof scope === 'bigint')
    return scope;
  if (Array.isArray(scope) && scope.every((part) => typeof part === 'string'))
    return JSON.stringify(scope);
  throw new UsageError(
    `idempotency: scope must return text or a number that names the caller, not ${show(scope)}.`,
  );
}
