import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { findProgram, installLine } from '../test/support/programs.js';
import { SERVERS } from './cluster/layout.js';
import { faultRun, PROFILES, RESULTS, type RunPlan } from './fault-run.js';
import { combine, describeSummary, type Summary } from './report.js';

const SHORTEST_SOAK = 450;

function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
}

const { total, ...plan } = new Command('npm run chaos --')
  .description('Runs the example services under faults, and checks what they did.')
  .option('--seed <number>', 'chooses the faults and the load', wholeNumber, 1)
  .option('--seconds <number>', 'how long the faults go on', wholeNumber, 30)
  .addOption(
    new Option('--profile <name>', 'the load').choices(Object.keys(PROFILES)).default('full'),
  )
  .option(
    '--only <pattern>',
    'keeps the faults whose "KIND TARGET" matches',
    (text) => new RegExp(text),
  )
  .option(
    '--every <milliseconds>',
    "the time between faults, in place of the profile's",
    wholeNumber,
  )
  .option('--total', "adds up this profile's runs in build/chaos, and runs nothing")
  .parse()
  .opts<RunPlan & { total?: boolean }>();

function quit(message: string): never {
  console.error(message);
  process.exit(2);
}

function addUp(): Summary {
  const runs = (existsSync(RESULTS) ? readdirSync(RESULTS) : [])
    .filter((name) => name.startsWith(`${plan.profile}-`))
    .map((name) => join(RESULTS, name, 'summary.json'));
  if (runs.length === 0) quit(`There are no runs in ${RESULTS}.`);
  const unfinished = runs.find((file) => !existsSync(file));
  if (unfinished) quit(`${unfinished} is missing: that run did not finish. Run its seed again.`);
  return combine(runs.map((file) => JSON.parse(readFileSync(file, 'utf8'))));
}

function run(): Promise<Summary> {
  const missing = SERVERS.filter((server) => !findProgram(server));
  if (missing.length > 0) quit(`Missing: ${missing.join(', ')}. Run: ${installLine(missing)}`);
  if (plan.profile === 'soak' && plan.seconds < SHORTEST_SOAK) {
    quit(
      `A soak needs --seconds ${SHORTEST_SOAK} or more, or its tables are still filling when judged.`,
    );
  }
  console.log(`Starting three servers and seven services. Logs and history go to ${RESULTS}`);
  return faultRun(plan);
}

const summary = total ? addUp() : await run();
console.log(describeSummary(summary));
process.exitCode = summary.violations.length > 0 ? 1 : 0;
