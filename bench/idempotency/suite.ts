import { queryOnce, startPostgres } from '../../test/support/postgres.js';
import { startRedis } from '../../test/support/redis.js';
import { percentile, type Row, type Suite } from '../harness.js';
import { type Contender, startContender } from './load.js';

const PEER = '@node-idempotency/core';
const ROUNDS = 9;

type Figures = Awaited<ReturnType<Contender['round']>>;

/** Each contender's rounds. They take turns, so that a slow spell of the machine falls on all alike. */
async function measure(
  framework: string,
  store: string,
  kinds: string[],
  requests: number,
): Promise<Figures[][]> {
  const contenders = await Promise.all(
    kinds.map((kind) => startContender([framework, kind, store])),
  );
  try {
    const rounds = kinds.map((): Figures[] => []);
    for (const contender of contenders) await contender.round(requests * 2);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, contender] of contenders.entries())
        rounds[index]?.push(await contender.round(requests));
    }
    for (const [index, contender] of contenders.entries()) {
      if ((await contender.replays()) !== !['none', 'guards'].includes(kinds[index] ?? ''))
        throw new Error(`${kinds[index]} is not wired as it should be.`);
    }
    return rounds;
  } finally {
    for (const contender of contenders) contender.stop();
  }
}

/** The median of what a contender cost above the baseline in the same round. */
function added(rounds: Figures[] = [], baseline: Figures[] = []): number {
  return percentile(
    rounds.map(({ micros }, round) => micros - (baseline[round]?.micros ?? 0)),
    0.5,
  );
}

async function besidePeer(where: string, store: string): Promise<Row[]> {
  const [none, ours, peer] = await measure('fastify', store, ['none', 'trysail', 'peer'], 6000);
  const figures = { Trysail: added(ours, none), [PEER]: added(peer, none) };
  return [
    { work: `CPU added on Fastify, keys in ${where}`, unit: 'µs', figures, targets: { [PEER]: 2 } },
  ];
}

async function on(name: string, requests: number): Promise<Row[]> {
  const kinds = ['none', 'trysail', 'guards'];
  const [none, ours, guarded] = await measure(name.toLowerCase(), 'memory', kinds, requests);
  const row = (what: string, rounds?: Figures[]): Row => ({
    work: `CPU of a whole request on ${name}, ${what}`,
    unit: 'µs',
    figures: { Trysail: added(rounds), 'no middleware': added(none) },
  });
  return [row('keys in memory', ours), row('with deadline, rateLimit and shed', guarded)];
}

/** A write with its key in its own transaction, under a lease, and with no key. */
export async function keyedWrites(url: string, requests: number): Promise<Row[]> {
  await queryOnce(url, 'create table transfers (amount int)');
  const rounds = await measure('fastify', url, ['transaction', 'trysail', 'none'], requests);
  const [joined = 0, apart = 0, none = 0] = rounds.map((each) =>
    percentile(
      each.map(({ rate }) => rate),
      0.5,
    ),
  );
  const figures = {
    'Trysail, in one transaction': joined,
    'Trysail, under a lease': apart,
    'no idempotency': none,
  };
  return [{ work: 'A write on Fastify, keys in PostgreSQL', unit: 'requests/s', figures }];
}

export default {
  title: 'Idempotency and other middleware',
  method:
    "CPU time of the server's process (user and system) for each POST of small JSON with a new key, from 256 callers " +
    'over 50 kept-alive loopback connections. Each contender has a fresh process; they take turns for ' +
    'nine rounds after a warm-up, and the median is shown. "Added" is the difference from the same server ' +
    'with no idempotency in the same round. The CPU of Redis itself is not counted. Every response is ' +
    'checked, as are the number of runs and a replay. The peer has no leases, caller scope or stored ' +
    'headers. On PostgreSQL the handler inserts one row in a transaction, and the figure is requests served.',
  larger: 'the body and the connections',
  cases: {
    memory: () => besidePeer('memory', 'memory'),
    async redis() {
      const redis = await startRedis();
      return besidePeer('Redis', redis.url).finally(() => redis.stop());
    },
    async database() {
      const postgres = await startPostgres();
      return keyedWrites(await postgres.createDatabase(), 600).finally(() => postgres.stop());
    },
    fastify: () => on('Fastify', 5000),
    express: () => on('Express', 2500),
    hono: () => on('Hono', 2500),
    nest: () => on('Nest', 2000),
  },
} satisfies Suite;
