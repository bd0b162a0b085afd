// Usage: contender.js CONTENDER URL WORK:CALLERS... Prints operations a second for each.
import { SCALE } from '../size.js';
import { type Contender, contenders } from './contenders.js';
import { type Load, ratesOf } from './rounds.js';

const [name = '', url = '', ...given] = process.argv.slice(2);
const contender = (await contenders[name]?.(url)) as Contender;
let expected = 0;

function loadOf(text: string): Load {
  const [work = '', callers] = text.split(':');
  const operation = contender.operations[work] as (id: number) => Promise<unknown>;
  const rows = { read: 0, 'ten writes': 10 }[work] ?? 1;
  return { callers: Number(callers) * SCALE, call: () => operation((expected += rows) - rows) };
}

await contender.run('drop table if exists note');
await contender.run('create table note (id int primary key)');
const rates = await ratesOf(given.map(loadOf));

const written = (await contender.run('select count(*)::int as count from note')).rows[0]?.count;
if (written !== expected)
  throw new Error(`${name} wrote ${String(written)} rows, not ${expected}.`);
await contender.close();
console.log(JSON.stringify(rates));
