import { startPostgres } from '../../test/support/postgres.js';
import { startRedis } from '../../test/support/redis.js';
import { inFreshProcess, type Row, type Suite } from '../harness.js';
import { contenders, ON_REDIS } from './contenders.js';

const script = (name: string): URL => new URL(`${name}.js`, import.meta.url);

/** Runs a script on a server of its own, so that no run pays for the writes of the one before. */
async function onServer<Result>(
  onRedis: boolean,
  name: string,
  ...args: string[]
): Promise<Result> {
  const server = await (onRedis
    ? startRedis({ args: ['--appendonly', 'yes', '--appendfsync', 'always'] })
    : startPostgres());
  try {
    return await inFreshProcess<Result>(script(name), ...args, server.url);
  } finally {
    await server.stop();
  }
}

const race = (work: string, row: Omit<Row, 'figures'>) => async (): Promise<Row[]> => {
  const figures: Row['figures'] = {};
  for (const name of Object.keys(contenders))
    figures[name] = await onServer(name === ON_REDIS, 'measure', work, name);
  return [{ ...row, figures }];
};

const targets = (onPostgres: number, onRedis: number): Record<string, number> => ({
  'graphile-worker': onPostgres,
  'pg-boss': onPostgres,
  [ON_REDIS]: onRedis,
});

const ALONE = 'Trysail, with none of that';

/** Trysail's drain beside each crowd, with the share of its plain rate that it should keep. */
const beside =
  (crowds: Record<string, [work: string, share?: number]>) => async (): Promise<Row[]> => {
    const measure = (crowd: string) =>
      onServer<Record<'rate' | 'heap', number>>(false, 'crowded', crowd);
    const plain = await measure('none');
    const rows: Row[] = [];
    for (const [crowd, [work, share]] of Object.entries(crowds)) {
      const { rate, heap } = await measure(crowd);
      const target = share ? { targets: { [ALONE]: share } } : {};
      rows.push({
        work: `Drain, ${work}`,
        unit: 'jobs/s',
        figures: { Trysail: rate, [ALONE]: plain.rate },
        ...target,
      });
      if (share)
        rows.push({
          work: `The worker's heap, ${work}`,
          unit: 'MB',
          figures: { Trysail: heap, [ALONE]: plain.heap },
        });
    }
    return rows;
  };

export default {
  title: 'Jobs',
  method:
    'Empty jobs, on a local PostgreSQL with fsync on, and for BullMQ on Redis with `appendfsync always`. ' +
    'Each figure has a fresh process and server, and a warm-up. `addMany` has four callers with lists of ' +
    '1,000. A drain has 500 jobs running at once, and is timed from the first start until the last end is ' +
    'stored. graphile-worker has a local queue of 500 and batches its completions; pg-boss has two workers ' +
    'that take 250 at a time without pausing, and LISTEN. graphile-worker deletes finished jobs, and the ' +
    'others keep them. The wait from `add` to the start is a median, with the worker in the same process. ' +
    "Trysail's drains beside a crowd are of 60,000 jobs, on a table that was never analysed.",
  larger: 'the time spent adding, and the jobs drained',
  oneSize: ['latency', 'keys', 'million'],
  cases: {
    add: race('add', { work: '`add`, 64 callers', unit: 'jobs/s', targets: targets(10, 1) }),
    addMany: race('addMany', { work: '`addMany`', unit: 'jobs/s', targets: targets(2, 2) }),
    drain: race('drain', { work: 'Drain', unit: 'jobs/s', targets: targets(2, 2) }),
    latency: race('latency', { work: 'From `add` to the start, when idle', unit: 'ms' }),
    keys: beside({
      keys: ['with 10,000 keys and `limitPerKey`', 0.33],
      transaction: ['while a long transaction is open'],
    }),
    million: beside({
      waiting: ['with a million waiting', 0.8],
      delayed: ['with a million delayed', 0.8],
    }),
  },
} satisfies Suite;
