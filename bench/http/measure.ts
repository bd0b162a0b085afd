// Usage: measure.js CONTENDER ORIGIN WORK. Prints microseconds of CPU for each request.
import { drive, percentile } from '../harness.js';
import { contenders } from './contenders.js';
import { SMALL, WORK } from './work.js';

const ROUND_MS = 200;
const ROUNDS = 5;

const [name = '', origin = '', kind = ''] = process.argv.slice(2);
const work = WORK[kind as keyof typeof WORK]();
const request = await contenders[name]?.(origin, work);

async function checkedRequest(): Promise<void> {
  const data = (await request?.()) as typeof SMALL;
  if (data.id !== SMALL.id) throw new Error(`${name} returned the wrong body.`);
}

async function cpuPerRequest(milliseconds: number): Promise<number> {
  const before = process.cpuUsage();
  const until = performance.now() + milliseconds;
  let requests = 0;
  await drive(work.callers, work.callers, async () => {
    for (; performance.now() < until; requests++) await checkedRequest();
  });
  const { user, system } = process.cpuUsage(before);
  return (user + system) / requests;
}

// A large body's time goes to native code, which needs little warming up.
await cpuPerRequest(kind === 'large' || kind === 'upload' ? 400 : 2000);
const rounds: number[] = [];
while (rounds.length < ROUNDS) rounds.push(await cpuPerRequest(ROUND_MS));
console.log(percentile(rounds, 0.5));
process.exit();
