// Usage: measure-cache.js CONTENDER REDIS_URL. Prints hits a second.
import assert from 'node:assert/strict';
import { Redis } from 'ioredis';
import { cache } from 'trysail';
import { redisStore } from 'trysail/redis';
import { ratesOf } from '../database/rounds.js';
import { padding, SCALE } from '../size.js';

const [name, url = ''] = process.argv.slice(2);
const KEYS = 1000 * SCALE;
const redis = new Redis(url);
const profiles = cache<{ id: number }>({ name: 'profiles', ttl: '1h', store: redisStore(redis) });
let loads = 0;
const load = (id: number) => (loads++, { id, name: 'Alice', plan: 'yearly', ...padding(400) });

async function byHand(id: number): Promise<{ id: number }> {
  const found = await redis.get(`profile:${id}`);
  if (found !== null) return JSON.parse(found);
  const loaded = load(id);
  await redis.set(`profile:${id}`, JSON.stringify(loaded), 'EX', 3600);
  return loaded;
}

const read =
  name === 'Trysail' ? (id: number) => profiles.run(() => load(id), { cacheKey: `${id}` }) : byHand;
let calls = 0;
async function call(): Promise<void> {
  const id = calls++ % KEYS;
  assert.equal((await read(id)).id, id);
}

for (let key = 0; key < KEYS; key++) await call();
const [rate] = await ratesOf([{ callers: 256, call }]);
assert.equal(loads, KEYS);
console.log(rate);
process.exit();
