import { createHash } from 'node:crypto';
import { formatDuration } from '../../core/duration.js';
import { Emitter } from '../../core/emitter.js';
import { UsageError } from '../../core/errors.js';
import { guard, isThenable } from '../../core/guard.js';
import { readOptions } from '../../core/options.js';
import { Permits } from '../../policies/rate-limit/permits.js';
import type { Permit } from '../../policies/rate-limit/store.js';
import { HEADER } from '../../wire/headers.js';
import { problem } from '../../wire/problem.js';
import type { Exchange, Middleware } from '../middleware.js';
import { clientOf } from './address.js';
import { RateLimitFields, seconds } from './fields.js';
import {
  type RateLimitControls,
  type RateLimitEvents,
  type RateLimitOptions,
  rateLimitRules,
} from './options.js';

/** Longer keys are held as digests, so that memory is bounded by the number of callers alone. */
const LONGEST_KEY = 128;

const STORE_UNAVAILABLE = problem(
  503,
  'STORE_UNAVAILABLE',
  'The rate limit could not be checked, so the request was not run. Try again later.',
  { headers: { [HEADER.outcome]: 'not-run', 'retry-after': '1' } },
);

/** Allows each caller at most `limit` requests in any rolling window of `per`, and answers the rest with 429. */
export function rateLimit<Request>(
  options: RateLimitOptions<Request>,
): Middleware<Request, RateLimitControls> {
  const settings = readOptions('rateLimit', options, rateLimitRules);
  const { limit, per, key, skip, logger } = settings;
  const name = settings.name ?? `${limit}-per-${formatDuration(per)}`;
  const events = new Emitter<RateLimitEvents>(logger);
  const counts = { allowed: 0, rejected: 0, unavailable: 0 };
  const permits = new Permits(name, settings, settings, (error) =>
    events.emit('storeFailed', { name, error }),
  );
  const fields = settings.headers ? new RateLimitFields(name, settings) : undefined;
  const tooMany = problem(
    429,
    'RATE_LIMITED',
    `The limit is ${limit} requests in ${formatDuration(per)}, so this one was not run. Try again after the time in Retry-After.`,
    { headers: { [HEADER.outcome]: 'not-run' } },
  );

  function admit(exchange: Exchange<Request>, given: unknown): void | Promise<void> {
    const partition = partitionOf(given) ?? clientOf(exchange.clientAddress(), settings.ipv6Prefix);
    const permit = permits.take(partition);
    if (permit instanceof Promise)
      return permit.then((taken) => decide(exchange, partition, taken));
    decide(exchange, partition, permit);
  }

  function decide(
    exchange: Exchange<Request>,
    partition: string,
    permit: Permit | undefined,
  ): void {
    if (permit === undefined) {
      counts.unavailable++;
      return exchange.respond(STORE_UNAVAILABLE);
    }
    fields?.write(exchange, permit);
    if (permit.allowed) {
      counts.allowed++;
      return exchange.next();
    }
    counts.rejected++;
    events.emit('rejected', { name, key: partition, retryAfter: permit.resetAfter });
    const headers = { ...tooMany.headers, 'retry-after': `${seconds(permit.resetAfter)}` };
    exchange.respond({ ...tooMany, headers });
  }

  return {
    handle(exchange) {
      if (skip && guard(logger, 'skip', () => skip(exchange.request))) return exchange.next();
      const given = key?.(exchange.request);
      if (isThenable(given)) return Promise.resolve(given).then((found) => admit(exchange, found));
      return admit(exchange, given);
    },
    controls: {
      on: (event, listener) => events.on(event, listener),
      stats: () => ({
        name,
        ...counts,
        partitions: permits.partitions,
        storeFailures: permits.gate.failures,
      }),
    },
  };
}

/** The mark keeps a key that looks like an address from spending that address's allowance. */
function partitionOf(key: unknown): string | undefined {
  if (key === undefined || key === null || key === '') return undefined;
  // Node types a header as text or a list, and idempotency's `scope` takes both too.
  if (Array.isArray(key) && key.every((part) => typeof part === 'string'))
    return partitionOf(JSON.stringify(key));
  if (typeof key !== 'string' && !Number.isFinite(key)) {
    throw new UsageError(
      `rateLimit: key must return text or a finite number, not this ${typeof key}.`,
    );
  }
  const text = `${key as string | number}`;
  if (text.length <= LONGEST_KEY) return `key=${text}`;
  return `digest=${createHash('sha256').update(text, 'utf16le').digest('base64url')}`;
}
