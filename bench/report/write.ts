// Writes docs/benchmarks.md and its chart from the results that `npm run bench` left in build/results.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { advantage, figureText, type Result, type Row } from '../harness.js';
import { chart } from './chart.js';

const ORDER = [
  'policies',
  'http',
  'limits',
  'idempotency',
  'events',
  'brokers',
  'sagas',
  'database',
];
const rank = (suite: string): number =>
  ORDER.includes(suite) ? ORDER.indexOf(suite) : ORDER.length;

const everyResult = readdirSync('build/results')
  .filter((name) => name.endsWith('.json'))
  .map((name): Result => JSON.parse(readFileSync(`build/results/${name}`, 'utf8')))
  .sort(
    (a, b) => rank(a.suite) - rank(b.suite) || a.suite.localeCompare(b.suite) || a.order - b.order,
  );

// The oldest Node has the main tables, and each newer one a table of what was run on it too.
const [oldest, ...newer] = [...new Set(everyResult.map((result) => result.node))].sort();
const onNode = (node?: string): Result[] => everyResult.filter((result) => result.node === node);
const results = onNode(oldest);

function section(title: string, introduction: string, cases: Result[]): string {
  return [
    `## ${title}\n`,
    `${introduction}\n`,
    '| Work | Trysail | Beside | Its figure | Ratio | Target |',
    '|---|--:|---|--:|--:|---|',
    ...cases.flatMap((result) => result.rows).flatMap(lines),
  ].join('\n');
}

function lines(row: Row): string[] {
  const [ours, ...peers] = Object.entries(row.figures);
  const start = `| ${row.work} | ${figureText(ours?.[1] ?? Number.NaN, row.unit)}`;
  if (peers.length === 0) return [`${start} | | | | |`];
  return peers.map(([peer, figure], index) => {
    const times = advantage(row, peer);
    const target = row.targets?.[peer];
    const verdict =
      target === undefined ? '' : times >= target ? `${target}x, met` : `**${target}x, missed**`;
    const ratio = Number.isFinite(times) ? `${Number(times.toPrecision(3))}x` : '';
    return `${index === 0 ? start : '| |'} | ${peer} | ${figureText(figure, row.unit)} | ${ratio} | ${verdict} |`;
  });
}

const sections = [...new Set(results.map((result) => result.suite))].map((suite) => {
  const cases = results.filter((result) => result.suite === suite);
  return section(`${cases[0]?.title}`, `\`npm run bench -- ${suite}\`. ${cases[0]?.method}`, cases);
});
for (const node of newer) {
  sections.push(
    section(`On Node ${node}`, 'Some of the same cases, by the same method.', onNode(node)),
  );
}

const machine = `${availableParallelism()} cores of an ${cpus()[0]?.model} with ${Math.round(totalmem() / 2 ** 30)} GiB`;
const page = `# Benchmarks

Measured on Node ${oldest}, on ${machine}, which the servers and the load share.
Each contender runs in a fresh process, and each ratio comes from one run. A ratio above 1 is in
Trysail's favour. On a virtual machine like this one, ratios move by a tenth or more between runs.

\`npm run bench\` runs everything, \`npm run bench -- SUITE CASE\` runs a part, and
\`npm run bench:report\` rewrites this page.

![Each ratio that has a target, beside that target](images/benchmarks.svg)

${sections.join('\n\n')}

${readFileSync('bench/report/notes.md', 'utf8')}`;

writeFileSync('docs/benchmarks.md', page);
writeFileSync('docs/images/benchmarks.svg', chart(results.flatMap((result) => result.rows)));
