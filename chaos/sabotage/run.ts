// Breaks each safeguard in a temporary copy of the source, and expects a fault run to catch it.
// Usage: npx tsx chaos/sabotage/run.ts [NAME...]
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeHome } from '../../test/support/server.js';
import { groupBy } from '../checker/history.js';
import type { Summary } from '../report.js';
import { patch, SABOTAGES, type Sabotage } from './patches.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const COPIED = [
  'src',
  'chaos',
  'examples',
  'test/support',
  'package.json',
  'tsconfig.json',
  'tsconfig.base.json',
];
const RUN = ['--import', 'tsx', 'chaos/run.ts', '--profile', 'light', '--seed', '2'];

function isCaught(sabotage: Sabotage, copy: string): boolean {
  for (const path of COPIED) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  const file = join(copy, sabotage.file);
  writeFileSync(file, patch(readFileSync(file, 'utf8'), sabotage));

  const { pace = ['--seconds', '8'] } = sabotage;
  const { status, stderr } = spawnSync(
    process.execPath,
    [...RUN, ...pace, '--only', sabotage.faults],
    {
      cwd: copy,
      encoding: 'utf8',
    },
  );
  const result = join(copy, 'build/chaos/light-2/summary.json');
  if (!existsSync(result))
    throw new Error(`The run for ${sabotage.name} did not finish:\n${stderr}`);
  const { violations }: Summary = JSON.parse(readFileSync(result, 'utf8'));
  const byRule = groupBy(violations, ({ rule }) => rule);
  const caught = status === 1 && sabotage.caughtAs.some((rule) => byRule.has(rule));
  const found = [...byRule].map(([rule, { length }]) => `${length} ${rule}`).join(', ');
  console.log(`${sabotage.name}: ${caught ? 'caught' : 'NOT CAUGHT'} (${found || 'no violation'})`);
  return caught;
}

const known = SABOTAGES.map(({ name }) => name);
const names = process.argv.length > 2 ? process.argv.slice(2) : known;
for (const name of names) {
  const sabotage = SABOTAGES.find((each) => each.name === name);
  if (!sabotage) throw new Error(`There is no sabotage ${name}. Choose from: ${known.join(', ')}.`);
  const home = makeHome('sabotage');
  try {
    if (!isCaught(sabotage, home.directory)) process.exitCode = 1;
  } finally {
    await home.remove();
  }
}
