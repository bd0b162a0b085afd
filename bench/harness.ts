import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** One line of results: a piece of work, and what each contender scored on it in the same run. */
export interface Row {
  work: string;
  /** A unit that ends in `/s`, or `%`, is better high. Any other is a cost, and better low. */
  unit: string;
  /** By contender. The first is Trysail. */
  figures: Record<string, number>;
  /** By contender: how many times better Trysail aims to be. */
  targets?: Record<string, number>;
}

/** What each `bench/NAME/suite.ts` exports as its default. */
export interface Suite {
  title: string;
  /** How the figures are made, for the docs. */
  method: string;
  /** What `--large` multiplies by ten. A suite without it has one size. */
  larger?: string;
  /** The cases that have one size, as they are at their largest already or have none. */
  oneSize?: string[];
  /** By case, so that `npm run bench -- SUITE CASE` can run one. */
  cases: Record<string, () => Promise<Row[]>>;
}

/** Runs a script in a fresh process, and returns the JSON on the last line that it prints. */
export async function inFreshProcess<Result = number>(
  script: URL,
  ...args: string[]
): Promise<Result> {
  const command = ['--expose-gc', fileURLToPath(script), ...args];
  const { stdout } = await promisify(execFile)(process.execPath, command, { timeout: 300_000 });
  return JSON.parse(stdout.trim().split('\n').at(-1) ?? '') as Result;
}

/** Each contender's median of several runs. They take turns, so that a slow spell falls on all alike. */
export async function inTurns(
  contenders: string[],
  runs: number,
  measure: (contender: string) => Promise<number>,
): Promise<Record<string, number>> {
  const figures = new Map(contenders.map((name): [string, number[]] => [name, []]));
  for (let run = 0; run < runs; run++) {
    for (const [name, own] of figures) own.push(await measure(name));
  }
  return Object.fromEntries([...figures].map(([name, own]) => [name, percentile(own, 0.5)]));
}

/** Runs `script CONTENDER ...args` once for each contender. */
export function compare(
  script: URL,
  contenders: string[],
  ...args: string[]
): Promise<Record<string, number>> {
  return inTurns(contenders, 1, (name) => inFreshProcess(script, name, ...args));
}

/** Makes `total` calls, `callers` at a time. */
export async function drive(
  callers: number,
  total: number,
  call: (index: number) => Promise<unknown>,
): Promise<void> {
  let started = 0;
  const caller = async (): Promise<void> => {
    while (started < total) await call(started++);
  };
  await Promise.all(Array.from({ length: callers }, caller));
}

/** The value below which `share` of the samples lie. */
export function percentile(samples: number[], share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))] ?? Number.NaN;
}

/** How many times better Trysail did than a contender. */
export function advantage(row: Row, contender: string): number {
  const ratio =
    (Object.values(row.figures)[0] ?? Number.NaN) / (row.figures[contender] ?? Number.NaN);
  return /(\/s|%)$/.test(row.unit) ? ratio : 1 / ratio;
}

/** What `npm run bench` keeps of one case, for the report. */
export interface Result extends Pick<Suite, 'title' | 'method' | 'larger'> {
  large: boolean;
  suite: string;
  order: number;
  node: string;
  rows: Row[];
}

export function figureText(figure: number, unit: string): string {
  return `${figure.toLocaleString('en', { maximumSignificantDigits: 3 })} ${unit}`;
}
