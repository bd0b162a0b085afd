import { relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import { startService } from '../support/service.js';
import type { Health, Pressure } from './faults.js';
import { PATIENCE_MS, SEARCHES_A_SECOND, searchOnce, startLoad } from './load.js';
import { readPages } from './pages.js';
import { type Result, startReport } from './report.js';
import { wordsOf } from './search-index.js';

const PHASES: { name: string; health: Health | 'killed'; seconds: number }[] = [
  { name: 'healthy', health: 'healthy', seconds: 2 },
  { name: 'slow', health: 'slow', seconds: 3 },
  { name: 'hung', health: 'hung', seconds: 5 },
  { name: 'killed', health: 'killed', seconds: 2 },
  { name: 'coming back', health: 'healthy', seconds: 2 },
  { name: 'back', health: 'healthy', seconds: 2 },
];
/** `agent` is the user agent by which analytics tells them apart. */
const CALLERS = [
  { name: 'plain fetch', views: 'fetch', agent: 'node' },
  { name: 'Trysail', views: 'trysail', agent: 'trysail' },
];

program
  .name('npm start -- search')
  .argument('[folder]', "a folder of Markdown files (default: the project's docs)")
  .parse();
// npm runs scripts in the project's root, and says here where the user really is.
const folder = program.args[0]
  ? resolve(process.env.INIT_CWD ?? '', program.args[0])
  : fileURLToPath(new URL('../../docs', import.meta.url));

function readQueries(): string[] {
  try {
    const pages = readPages(folder);
    const queries = pages.flatMap((page) => wordsOf(`${page.title} ${page.text}`)[0] ?? []);
    if (queries.length === 0) throw new Error(`The pages under ${folder} have no words to find.`);
    console.log(
      `Searching ${pages.length} pages in ${relative('', folder) || '.'}, with view counts from an analytics service.`,
    );
    return queries;
  } catch (error) {
    return program.error((error as Error).message);
  }
}

const queries = readQueries();
const startAnalytics = (port: string) =>
  startService(new URL('analytics.ts', import.meta.url), { env: { PORT: port } });
let analytics = await startAnalytics('0');
let alive = true;

/** Changes analytics, and returns the pressure that it was under until now. */
async function turn(health: Health | 'killed'): Promise<Record<string, Pressure>> {
  if (!alive) analytics = await startAnalytics(new URL(analytics.url).port);
  alive = health !== 'killed';
  const response = await fetch(`${analytics.url}/health/${health}`, { method: 'POST' });
  const pressure = (await response.json()) as Record<string, Pressure>;
  if (!alive) await analytics.stop('SIGKILL');
  return pressure;
}

const services = await Promise.all(
  CALLERS.map(async (caller) => {
    const env = { FOLDER: folder, VIEWS: caller.views, ANALYTICS_URL: analytics.url, PORT: '0' };
    const service = await startService(new URL('search.ts', import.meta.url), { env });
    // A process's first request loads code, which is not what is being compared.
    await searchOnce(service.url, queries[0] ?? '', 10_000);
    return { caller, service };
  }),
);
console.log(
  `Each caller gets ${SEARCHES_A_SECOND} searches a second. A user waits ${PATIENCE_MS / 1000} s at most.`,
);
console.log('A degraded search is one answered without its view counts.\n');

const printPhase = startReport();
await turn('healthy');
const loads = services.map(({ caller, service }) => ({
  caller,
  ...startLoad(service.url, queries),
}));
const results: Result[] = [];
let printed = Promise.resolve();

for (const [index, phase] of PHASES.entries()) {
  const started = performance.now();
  await sleep(phase.seconds * 1000);
  const pressure = await turn(PHASES[index + 1]?.health ?? 'healthy');
  const seconds = (performance.now() - started) / 1000;
  const ending = loads.map(async ({ caller, take }) => ({
    caller: caller.name,
    seconds,
    ...(pressure[caller.agent] ?? { requests: 0, sockets: 0 }),
    ...(await take()),
  }));
  // The next phase does not wait for this one's slowest searches.
  printed = printed.then(async () => {
    const ended = await Promise.all(ending);
    results.push(...ended);
    printPhase(phase.name, ended);
  });
}
for (const load of loads) load.stop();
await printed;
await Promise.all(
  [analytics, ...services.map(({ service }) => service)].map((each) => each.stop()),
);

console.log();
for (const { name, views } of CALLERS) {
  const total = (count: 'searches' | 'answered'): number =>
    results.reduce((sum, result) => sum + (result.caller === name ? result[count] : 0), 0);
  console.log(
    `${name} answered ${total('answered')} of ${total('searches')} searches (examples/search/views/${views}.ts).`,
  );
  if (views !== 'fetch' && total('answered') < total('searches')) process.exitCode = 1;
}
