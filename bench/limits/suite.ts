import { startRedis } from '../../test/support/redis.js';
import { compare, type Row, type Suite } from '../harness.js';
import { PEER, PERMITS, POLICY } from './limiters.js';
import { shedding } from './shedding.js';

const script = new URL('measure-rate.js', import.meta.url);

/** A row for each way into Trysail's limiter, both against one run of the peer. */
async function rows(work: string, unit: string, target: number, ...args: string[]): Promise<Row[]> {
  const figures = await compare(script, [PERMITS, POLICY, PEER], ...args);
  return [PERMITS, POLICY].map((name) => ({
    work: `${work}, ${name === POLICY ? 'by the policy' : 'by the middleware’s limiter'}`,
    unit,
    figures: { Trysail: figures[name] as number, [PEER]: figures[PEER] as number },
    targets: { [PEER]: target },
  }));
}

async function onRedis(work: string, callers: string): Promise<Row[]> {
  const redis = await startRedis();
  try {
    return await rows(work, 'calls/s', 2, 'allowed', callers, redis.url);
  } finally {
    await redis.stop();
  }
}

async function cacheOnRedis(): Promise<Row[]> {
  const redis = await startRedis();
  const measure = new URL('measure-cache.js', import.meta.url);
  const figures = await compare(
    measure,
    ['Trysail', 'GET and JSON.parse by hand'],
    redis.url,
  ).finally(() => redis.stop());
  return [{ work: 'Redis cache hit, 256 at once', unit: 'calls/s', figures }];
}

export default {
  title: 'Rate limits, the Redis cache and shedding',
  method:
    'Rate limits: the median of five rounds after a warm-up, with every decision awaited and ' +
    'checked, over 1,000 callers unless stated, and a limit of a billion a minute (or one, to ' +
    'deny). The policy row is `run` around an empty action; the ' +
    'middleware row is the call that it makes, without HTTP. Trysail keeps a rolling window, and ' +
    'rate-limiter-flexible a fixed one. Both use one ioredis connection with default options. Past ' +
    '100,000 callers Trysail lets newcomers share allowances, which is what bounds its memory. ' +
    'Shedding: a Fastify service in its own process gets requests on a fixed schedule. The ' +
    'I/O-bound one has a pool of 8 for queries of 20 ms; the others compute for 5 ms a request. ' +
    '`shed()` has its defaults. Goodput counts successes within 1 s of when the request was due, ' +
    'from 1.5 s into each spell of 4 s. The overloaded unprotected service is left out of a row ' +
    'where its goodput is zero. These cases also draw the plots in `docs/images`.',
  larger: "the callers, the calls at once to a rate limit, and the cache's keys and values",
  oneSize: ['million', 'shed-io', 'shed-cpu', 'shed-both'],
  cases: {
    redis: () => onRedis('Redis rate limit, 256 at once', '1000'),
    'redis-one-caller': () => onRedis('Redis rate limit, 256 at once from one caller', '1'),
    allowed: () => rows('Memory rate limit, allowed', 'calls/s', 1, 'allowed', '1000'),
    'allowed-one-caller': () =>
      rows('Memory rate limit, allowed, one caller', 'calls/s', 1, 'allowed', '1'),
    denied: () => rows('Memory rate limit, denied', 'calls/s', 1, 'denied', '1000'),
    million: () => rows('Heap held for a million callers', 'MiB', 1, 'memory', '1000000'),
    cache: cacheOnRedis,
    'shed-io': () => shedding('io'),
    'shed-cpu': () => shedding('cpu'),
    'shed-both': () => shedding('both'),
  },
} satisfies Suite;
