// Usage: contender.js CONTENDER WORK URL CALLERS TOTAL. Prints operations a second.
import { drive } from '../harness.js';
import { type Contender, contenders } from './contenders.js';

const [name = '', work = '', url = '', ...numbers] = process.argv.slice(2);
const [callers = 1, total = 1] = numbers.map(Number);
const contender = (await contenders[name]?.(url)) as Contender;
const operation = contender.operations[work] as (id: number) => Promise<unknown>;
const warmUp = Math.ceil(total / 4);

await contender.run('drop table if exists note');
await contender.run('create table note (id int primary key)');
await drive(callers, warmUp, (index) => operation(index));
const start = performance.now();
await drive(callers, total, (index) => operation(warmUp + index));
const seconds = (performance.now() - start) / 1000;

const written = (await contender.run('select count(*)::int as count from note')).rows[0]?.count;
const expected = (warmUp + total) * ({ read: 0, 'ten writes': 10 }[work] ?? 1);
if (written !== expected)
  throw new Error(`${name} wrote ${String(written)} rows, not ${expected}.`);
await contender.close();
console.log(total / seconds);
