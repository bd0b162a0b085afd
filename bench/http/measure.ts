// Usage: measure.js CONTENDER ORIGIN WORK. Prints microseconds of CPU for each request.
import { drive, percentile } from '../harness.js';
import { contenders } from './contenders.js';
import { CALLERS, SMALL, WORK } from './work.js';

const ROUND_MS = 200;
const ROUNDS = 5;

const [name = '', origin = '', work = ''] = process.argv.slice(2);
const request = await contenders[name]?.(origin, WORK[work as keyof typeof WORK]);

async function checkedRequest(): Promise<void> {
  const data = (await request?.()) as typeof SMALL;
  if (data.id !== SMALL.id) throw new Error(`${name} returned the wrong body.`);
}

async function cpuPerRequest(milliseconds: number): Promise<number> {
  const before = process.cpuUsage();
  const until = performance.now() + milliseconds;
  let requests = 0;
  await drive(CALLERS, CALLERS, async () => {
    for (; performance.now() < until; requests++) await checkedRequest();
  });
  const { user, system } = process.cpuUsage(before);
  return (user + system) / requests;
}

// A large body's time goes to native code, which needs little warming up.
await cpuPerRequest(work === 'large' ? 400 : 2000);
const rounds: number[] = [];
while (rounds.length < ROUNDS) rounds.push(await cpuPerRequest(ROUND_MS));
console.log(percentile(rounds, 0.5));
process.exit();
