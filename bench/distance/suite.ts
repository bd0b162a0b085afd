import pg from 'pg';
import { startChild } from '../../test/support/child.js';
import { startPostgres } from '../../test/support/postgres.js';
import { publishing } from '../brokers/suite.js';
import { withServers } from '../events/servers.js';
import type { Mode } from '../events/trysail.js';
import { inFreshProcess, percentile, type Row, type Suite } from '../harness.js';
import { keyedWrites } from '../idempotency/suite.js';
import { SCALE } from '../size.js';

const script = (name: string): URL => new URL(`../${name}.js`, import.meta.url);
/** A warm-up and a window, in milliseconds. A rate that waiting sets has settled almost at once. */
const SHORT = ['300', '800'];
/** Eight connections keep the processes busy, and their code takes longer to reach its speed. */
const LONG = ['1500', '800'];

interface Drain {
  work: string;
  keys: number;
  /** The size of pg-boss's queue: about what it can finish, as it slows when that grows. */
  jobs: number;
  modes: Mode[];
  /** For the contenders with a transaction for each event. */
  times: string[];
}

const BACKLOG = 30_000;

/** Turns the URL of a database into one that reaches it through the proxy. */
type Afar = (database: string) => string;

async function withProxy(server: string, measure: (afar: Afar) => Promise<Row[]>): Promise<Row[]> {
  const proxy = startChild<string>(script('distance/proxy'), { args: [server] });
  try {
    const { port } = new URL(await proxy.message());
    return await measure((database) => Object.assign(new URL(database), { port }).href);
  } finally {
    await proxy.stop();
  }
}

const drain =
  ({ work, keys, jobs, modes, times }: Drain) =>
  (): Promise<Row[]> =>
    withServers({ keys, events: BACKLOG }, async (newSetup) =>
      withProxy((await newSetup()).database, async (afar) => {
        const run = async (name: string, timing: string[], events = BACKLOG): Promise<number> => {
          const setup = await newSetup();
          const given = JSON.stringify({ ...setup, events, database: afar(setup.database) });
          return inFreshProcess(script('events/drain'), name, given, ...timing);
        };
        const rivals = {
          'hand-written, prepared': await run('hand-written, prepared', times),
          'pg-boss': await run('pg-boss', SHORT, jobs),
        };
        const rows: Row[] = [];
        for (const mode of modes) {
          const figures = {
            Trysail: await run(mode, mode === 'default' ? times : SHORT),
            ...rivals,
          };
          rows.push({ work: `${work}, ${mode}`, unit: 'events/s', figures });
        }
        return rows;
      }),
    );

async function roundTrip(url: string): Promise<Row> {
  const client = new pg.Client(url);
  await client.connect();
  const times: number[] = [];
  while (times.length < 100) {
    const start = performance.now();
    await client.query('select 1');
    times.push(performance.now() - start);
  }
  await client.end();
  const figures = { 'The proxy': percentile(times, 0.5) };
  return { work: 'A bare `select 1` through the proxy', unit: 'ms', figures };
}

async function sagas(): Promise<Row[]> {
  const server = await startPostgres();
  return withProxy(server.url, async (afar) => {
    const rows: Row[] = [];
    for (const callers of ['1', '64']) {
      const figures: Row['figures'] = {};
      for (const name of ['Trysail', 'DBOS']) {
        const url = afar(await server.createDatabase());
        figures[name] = await inFreshProcess(
          script('sagas/throughput'),
          name,
          url,
          callers,
          ...SHORT,
        );
      }
      rows.push({ work: `Sagas of three steps, ${callers} at once`, unit: 'sagas/s', figures });
    }
    return [...rows, await roundTrip(afar(server.url))];
  }).finally(() => server.stop());
}

async function writes(): Promise<Row[]> {
  const server = await startPostgres();
  return withProxy(server.url, async (afar) => {
    const newDatabase = async (): Promise<string> => afar(await server.createDatabase());
    return [
      ...(await publishing(newDatabase, 1800)),
      ...(await keyedWrites(await newDatabase(), 200)),
    ];
  }).finally(() => server.stop());
}

export default {
  title: 'With the database 1 ms away',
  method:
    'The contenders of the other suites, with the same checks, reach PostgreSQL through ' +
    "`trysail/testing`'s fault proxy, which holds each reply back for 1 ms. The proxy is a process of " +
    'its own on the same cores, and one row shows a round trip when they are idle; under load its timers ' +
    'make that two to three milliseconds. The broker is not delayed. Events and sagas are timed for 0.8 s after a warm-up.',
  larger: 'what the suite of each contender says',
  cases: {
    keys: drain({
      work: 'Events on 1,000 keys',
      keys: 1000 * SCALE,
      jobs: 4000,
      modes: ['default', 'batch: 250, tx.queue'],
      times: LONG,
    }),
    'hot-key': drain({
      work: 'Events on one hot key',
      keys: 1,
      jobs: 400,
      modes: ['default', 'batch: 250, tx.query', 'batch: 250, tx.queue'],
      times: SHORT,
    }),
    sagas,
    writes,
  },
} satisfies Suite;
