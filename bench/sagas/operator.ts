// Usage: operator.js URL ROWS
import assert from 'node:assert/strict';
import { openDatabase } from 'trysail/database';
import { countSagas, type ListSagasOptions, listSagas, sagasSchema } from 'trysail/sagas';
import { percentile } from '../harness.js';

const FILL = `
  insert into trysail.sagas (id, name, version, status, nonce, created_at)
  select lpad(n::text, 8, '0'), 'saga-' || n % 5, 1,
         case when n % 10000 = 0 then 'stuck' else 'completed' end, gen_random_uuid(), now()
  from generate_series(1, $1::integer) n
`;

const [url = '', given] = process.argv.slice(2);
const rows = Number(given);
const db = await openDatabase(url);
await db.ensure(sagasSchema);
await db.query(FILL, [rows]);
await db.query('vacuum analyze trysail.sagas');

async function medianTime(ask: () => Promise<void>): Promise<number> {
  const times: number[] = [];
  while (times.length < 7) {
    const began = performance.now();
    await ask();
    times.push(performance.now() - began);
  }
  return percentile(times, 0.5);
}

const page = (options: ListSagasOptions) =>
  medianTime(async () => assert.equal((await listSagas(db, options)).items.length, 50));

const times = {
  'the first page': await page({}),
  'a page from the middle': await page({ after: String(rows / 2) }),
  'a page of the stuck ones': await page({ status: 'stuck' }),
  'counts by status': await medianTime(async () => {
    const { completed, stuck } = (await countSagas(db)).byStatus;
    assert.equal(completed + stuck, rows);
  }),
};
await db.close();
console.log(JSON.stringify(times));
