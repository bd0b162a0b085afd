// Usage: npm start [-- NAME [ARGUMENT...]]
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const FIRST = 'search';
const demoFile = (name: string): string =>
  fileURLToPath(new URL(`${name}/demo.ts`, import.meta.url));
const names = readdirSync(new URL('.', import.meta.url))
  .filter((name) => existsSync(demoFile(name)))
  .sort((a, b) => Number(b === FIRST) - Number(a === FIRST) || a.localeCompare(b));
const [chosen, ...args] = process.argv.slice(2);

if (chosen !== undefined && !names.includes(chosen)) {
  console.error(`There is no demo "${chosen}". Choose from: ${names.join(', ')}.`);
  process.exit(2);
}

for (const name of chosen === undefined ? names : [chosen]) {
  if (chosen === undefined) console.log(`\n=== ${name} (alone: npm start -- ${name}) ===\n`);
  const command = ['--import', 'tsx', demoFile(name), ...args];
  const { status } = spawnSync(process.execPath, command, { stdio: 'inherit' });
  if (status !== 0) {
    console.error(`The ${name} demo failed.`);
    process.exitCode = status ?? 1;
  }
}
