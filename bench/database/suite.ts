import { startPostgres, type TestPostgres } from '../../test/support/postgres.js';
import { compare, inFreshProcess, type Row, type Suite } from '../harness.js';

const contender = new URL('contender.js', import.meta.url);
const SERVER = ['Trysail', 'Trysail, not prepared', 'pg'];
const EMBEDDED = ['Trysail embedded', 'PGlite'];
const WORK = {
  read: 'Read one row',
  write: 'A transaction of one insert',
  'ten writes': 'A transaction of ten inserts (Trysail queues them)',
};
type Work = keyof typeof WORK;

const withServer =
  (measure: (server: TestPostgres) => Promise<Row[]>) => async (): Promise<Row[]> => {
    const server = await startPostgres();
    return measure(server).finally(() => server.stop());
  };

async function measure(
  names: string[],
  url: string,
  callers: number,
  totals: Partial<Record<Work, number>>,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [work, total] of Object.entries(totals)) {
    const figures = await compare(contender, names, work, url, String(callers), String(total));
    rows.push({ work: `${WORK[work as Work]}, ${callers} at once`, unit: 'ops/s', figures });
  }
  return rows;
}

const rate = (name: string, work: string, url: string): Promise<number> =>
  inFreshProcess(contender, name, work, url, '10', '3000');

async function joining({ url }: TestPostgres): Promise<Row[]> {
  const barePg = await rate('pg', 'write', url);
  const rows: Row[] = [];
  for (const name of ['pg client', 'Drizzle', 'Kysely', 'Knex', 'Prisma']) {
    const figures = {
      joinTransaction: await rate(name, 'joined', url),
      [`${name} alone`]: await rate(name, 'own', url),
      pg: barePg,
    };
    rows.push({ work: `One insert in a ${name} transaction, 10 at once`, unit: 'ops/s', figures });
  }
  return rows;
}

async function onTx({ url }: TestPostgres): Promise<Row[]> {
  const barePg = await rate('pg', 'write', url);
  const rows: Row[] = [];
  for (const name of ['Drizzle', 'Kysely']) {
    const figures = { asPgPool: await rate(`${name} on a tx`, 'write', url), pg: barePg };
    rows.push({ work: `One insert by ${name} on a tx, 10 at once`, unit: 'ops/s', figures });
  }
  return rows;
}

async function twoPhase(server: TestPostgres): Promise<Row[]> {
  const script = new URL('two-phase.js', import.meta.url);
  const urls = [await server.createDatabase(), await server.createDatabase()];
  const names = ['twoPhaseCommit', 'two commits, not atomic'];
  const rows: Row[] = [];
  for (const callers of ['1', '10']) {
    const figures = await compare(script, names, callers, '2000', ...urls);
    rows.push({
      work: `One insert in each of two databases, ${callers} at once`,
      unit: 'ops/s',
      figures,
    });
  }
  return rows;
}

export default {
  title: 'Database and two-phase commit',
  method:
    'Each contender runs in a fresh process against PostgreSQL on loopback with fsync on, through a pool of ten, ' +
    'and its rows are counted afterwards. Trysail runs prepared statements unless marked; pg and PGlite are used ' +
    'as their guides show, with SQL text and a wait for each statement. Both embedded contenders run in memory.',
  cases: {
    server: withServer(({ url }) =>
      measure(SERVER, url, 10, { read: 16_000, write: 5000, 'ten writes': 1500 }),
    ),
    'one-caller': withServer(({ url }) => measure(SERVER, url, 1, { read: 8000, write: 2000 })),
    joining: withServer(joining),
    'on-tx': withServer(onTx),
    embedded: () => measure(EMBEDDED, '', 1, { read: 4000, write: 2000 }),
    'two-phase': withServer(twoPhase),
  },
} satisfies Suite;
