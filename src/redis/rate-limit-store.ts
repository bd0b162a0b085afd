import type { RateLimitStore } from '../policies/rate-limit/store.js';
import { keyPart } from './keys.js';
import { type RedisClient, scriptRunner } from './script.js';

/**
 * A key holds the permits in use, and then a time and a count for each entry, oldest first. Past 32
 * entries, permits close in time share one, which carries the time of its latest: that can hold a
 * permit back by 1% of the window, but never frees one early. Times are in microseconds.
 */
const TAKE_PERMIT = `
local limit, per = tonumber(args[1]), args[2] * 1000
local log = redis.call('GET', key) or ''
local size, used, first, oldest = #log, 0, 9, micros
if size > 0 then used = struct.unpack('<d', log) end
while first < size do
  local at, count = struct.unpack('<dI4', log, first)
  if at > micros - per then oldest = at break end
  used, first = used - count, first + 12
end

if used >= limit then
  local at, count
  repeat
    at, count, first = struct.unpack('<dI4', log, first)
    used = used - count
  until used < limit
  return { -1, math.ceil((at + per - micros) / 1000) }
end

local at, count, kept = micros, 1, size
if first < size then
  local latest, held = struct.unpack('<dI4', log, size - 11)
  if latest >= micros
    or (size - first > 32 * 12 and micros - struct.unpack('<d', log, size - 23) < per / 100) then
    at, count, kept = math.max(latest, micros), held + 1, size - 12
  end
end
log = struct.pack('<dc0dI4', used + 1, string.sub(log, first, kept), at, count)
redis.call('SET', key, log, 'PX', args[3])
return { limit - used - 1, math.ceil((oldest + per - micros) / 1000) }`;

/** Rolling-window rate limits, with a key for each partition. */
export function redisRateLimitStore(client: RedisClient, prefix: string): RateLimitStore {
  const run = scriptRunner(client, TAKE_PERMIT);
  return {
    async takePermit(limiter, partition, { limit, per }) {
      const key = `${prefix}rate:${keyPart(limiter)}:${keyPart(partition)}`;
      // Redis times an expiry from a reading in whole milliseconds, which may be a little old.
      const reply = await run(key, [`${limit}`, `${per}`, `${Math.ceil(per) + 100}`]);
      const [remaining, resetAfter] = (reply as unknown[]).map(Number) as [number, number];
      return { allowed: remaining >= 0, remaining: Math.max(0, remaining), resetAfter };
    },
  };
}
