import pg from 'pg';
import { startChild } from '../../test/support/child.js';
import { inFreshProcess, inTurns, type Row, type Suite } from '../harness.js';
import { SCALE } from '../size.js';
import { withServers } from './servers.js';
import type { Mode } from './trysail.js';
import { checkBalances, rateOf, type Setup, TOTAL } from './work.js';

const script = (name: string): URL => new URL(`${name}.js`, import.meta.url);
/** Set `BENCH_MILLION` to try the cases `million` and `operator` at another size. */
const MILLION = Number(process.env.BENCH_MILLION ?? 1_000_000);
const BACKLOG = 120_000;
const KEYS = 1000 * SCALE;
/** At a transaction for each event, V8 takes about this many milliseconds to finish optimising. */
const LONG_WARM_UP = '5000';
const QUEUED: Mode = 'batch: 250, tx.queue';
const MODES: Mode[] = ['default', 'batch: 250, tx.query', QUEUED];

const drain = (work: string, keys: number, targets: number[]) => (): Promise<Row[]> =>
  withServers({ keys, events: BACKLOG }, async (newSetup) => {
    const run = async (name: string, events = BACKLOG, ...times: string[]): Promise<number> => {
      const setup = JSON.stringify({ ...(await newSetup()), events });
      return inFreshProcess(script('drain'), name, setup, ...times);
    };
    const closest = await inTurns(['default', 'hand-written'], 3, (name) =>
      run(name, BACKLOG, LONG_WARM_UP),
    );
    const rivals = {
      'hand-written': closest['hand-written'] as number,
      'hand-written, prepared': await run('hand-written, prepared'),
      // It slows as its queue grows, so it gets about what it can finish.
      'pg-boss': await run('pg-boss', keys === 1 ? 1500 : 20_000),
    };
    const rows: Row[] = [];
    for (const [index, mode] of MODES.entries()) {
      rows.push({
        work: `${work}, ${mode}`,
        unit: 'events/s',
        figures: { Trysail: closest[mode] ?? (await run(mode)), ...rivals },
        targets: { 'hand-written': targets[index] as number },
      });
    }
    return rows;
  });

const lists = (): Promise<Row[]> =>
  withServers({ keys: KEYS, events: BACKLOG }, async (newSetup) => {
    const run = async (name: string): Promise<number> => {
      const events = name === 'pg-boss' ? 20_000 : BACKLOG;
      return inFreshProcess(
        script('drain'),
        name,
        JSON.stringify({ ...(await newSetup()), events }),
      );
    };
    const { handleMany, ...rivals } = await inTurns(
      ['handleMany', 'hand-written', 'pg-boss'],
      3,
      run,
    );
    const figures = { Trysail: handleMany as number, ...rivals };
    const work = '1,000 keys, handleMany with one statement for the list';
    return [{ work, unit: 'events/s', figures, targets: { 'hand-written': 10, 'pg-boss': 2 } }];
  });

const others = (): Promise<Row[]> =>
  withServers({ keys: KEYS, events: BACKLOG / 4 }, async (newSetup) => {
    const run = async (name: string): Promise<number> =>
      inFreshProcess(script('drain'), name, JSON.stringify(await newSetup()));
    const rival = { 'hand-written': await run('hand-written') };
    const row = (work: string, figures: Row['figures']): Row => ({
      work,
      unit: 'events/s',
      figures,
    });
    return [
      {
        ...row("1,000 keys, delivery: 'at-least-once'", {
          Trysail: await run('at-least-once'),
          ...rival,
        }),
        targets: { 'hand-written': 1 },
      },
      row('1,000 keys, a replica', { Trysail: await run('replica'), ...rival }),
      row('From publish to effect on the embedded engine', {
        Trysail: await inFreshProcess(script('embedded')),
      }),
    ];
  });

async function compete(setup: Setup, mode: Mode, instances: number): Promise<number> {
  const args = [mode, JSON.stringify(setup)];
  const children = Array.from({ length: instances }, () =>
    startChild(script('instance'), { args }),
  );
  try {
    await Promise.all(children.map((child) => child.message()));
    for (const child of children) child.send('start');
    const client = new pg.Client(setup.database);
    await client.connect();
    const total = async (): Promise<number> => (await client.query(TOTAL)).rows[0].total;
    // Three processes take longer to warm up on the same cores.
    const rate = await rateOf(total, setup.events, instances > 1 ? 3000 : undefined);
    await client.end();
    for (const child of children) child.send('stop');
    const counts = (await Promise.all(children.map((child) => child.message()))) as number[];
    await checkBalances(
      setup.database,
      counts.reduce((sum, count) => sum + count),
    );
    return rate;
  } finally {
    await Promise.all(children.map((child) => child.stop()));
  }
}

const competing = (): Promise<Row[]> =>
  withServers({ keys: KEYS, events: BACKLOG }, async (newSetup) => {
    const rows: Row[] = [];
    for (const mode of ['default', QUEUED] as const) {
      const figures = {
        'Trysail, three instances': await compete(await newSetup(), mode, 3),
        'Trysail, one instance': await compete(await newSetup(), mode, 1),
      };
      const targets = { 'Trysail, one instance': 0.5 };
      rows.push({ work: `Competing for 1,000 keys, ${mode}`, unit: 'events/s', figures, targets });
    }
    return rows;
  });

const wholePath = <Result>(figure: string, mode: Mode, events: number): Promise<Result> =>
  withServers({ keys: KEYS, events, backlog: false }, async (newSetup) => {
    const args = [(await newSetup()).database, JSON.stringify(await newSetup())];
    return inFreshProcess<Result>(script('whole-path'), figure, mode, ...args);
  });

async function fromPublish(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const mode of ['default', QUEUED] as const) {
    const figures = { Trysail: await wholePath<number>('rate', mode, 7500) };
    rows.push({ work: `From publish to effect, ${mode}`, unit: 'events/s', figures });
  }
  return rows;
}

async function latency(): Promise<Row[]> {
  const { p50, p99 } = await wholePath<Record<'p50' | 'p99', number>>('latency', 'default', 300);
  const work = 'From commit to effect when idle';
  return [
    { work: `${work}, median`, unit: 'ms', figures: { Trysail: p50 } },
    { work: `${work}, p99`, unit: 'ms', figures: { Trysail: p99, goal: 50 }, targets: { goal: 1 } },
  ];
}

async function million(): Promise<Row[]> {
  const run = (keys: number, events: number) =>
    withServers({ keys, events }, async (newSetup) =>
      inFreshProcess<Record<'rate' | 'early' | 'late', number>>(
        script('million'),
        JSON.stringify(await newSetup()),
      ),
    );
  const few = await run(1000, Math.min(MILLION, BACKLOG));
  const many = await run(MILLION, MILLION);
  const size = MILLION.toLocaleString('en');
  return [
    {
      work: `${size} events for as many new keys, ${QUEUED}`,
      unit: 'events/s',
      figures: { [`Trysail, ${size} keys`]: many.rate, 'Trysail, 1,000 keys': few.rate },
      targets: { 'Trysail, 1,000 keys': 0.5 },
    },
    {
      work: "The consumer's heap during that backlog",
      unit: 'MB',
      figures: { 'Trysail, 90% through': many.late, 'Trysail, 10% through': many.early },
    },
  ];
}

const operator = (): Promise<Row[]> =>
  withServers({ keys: 1, events: MILLION, backlog: false }, async (newSetup) => {
    const setup = JSON.stringify(await newSetup());
    const times = await inFreshProcess<Record<string, number>>(script('operator'), setup);
    return Object.entries(times).map(([name, time]) => ({
      work: `${name}, beside ${MILLION.toLocaleString('en')} blocked keys`,
      unit: 'ms',
      figures: { Trysail: time },
    }));
  });

export default {
  title: 'Events',
  method: [
    'A consumer drains a JetStream backlog into PostgreSQL, with fsync on and one UPDATE an event; the servers share its cores.',
    'Each contender runs in a fresh process on a new database, is timed for two seconds after a warm-up, and must leave balances equal to its count.',
    'The hand-written consumer runs eight transactions at once, each with an inbox row, and does not keep order; it and the default mode are each the median of three runs, in turns, after five seconds of warm-up.',
    'pg-boss drains its own table in per-key order (`key_strict_fifo`), 250 jobs to a fetch and a commit.',
    "In the default mode Trysail's handler sends plain SQL text; with `batch` it uses a prepared `statement`.",
    'The whole path has eight publishers with a transaction for each event, the relay and the consumer in one process, on two databases; its first third is a warm-up.',
    'The backlog of new keys is timed from start to end, beside a shorter backlog for 1,000 keys timed the same way.',
  ].join(' '),
  larger: 'the keys, and the size of an event',
  oneSize: ['million', 'operator'],
  cases: {
    keys: drain('1,000 keys', KEYS, [1, 3, 5]),
    'hot-key': drain('One hot key', 1, [1, 4, 10]),
    lists,
    others,
    competing,
    'whole-path': fromPublish,
    latency,
    million,
    operator,
  },
} satisfies Suite;
