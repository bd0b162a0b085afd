import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Lanes } from './lanes.js';

const keysOf = (lanes: Lanes): string[] => lanes.next(100).map(({ key }) => key);

test('lanes take turns within the highest priority, and rest until their time or their key is woken', () => {
  const lanes = new Lanes();
  for (const key of ['a', 'b', 'c']) lanes.note(1, key, 5);
  lanes.note(0, 'low', 1);
  const serve = (head: number | null, until?: number) =>
    lanes.served(lanes.next(1)[0]!, head, until);
  serve(6);
  expect(keysOf(lanes)).toEqual(['b', 'c', 'a']);
  serve(6, 100);
  serve(6, 200);
  serve(null);
  lanes.wakeDue(99);
  expect(keysOf(lanes)).toEqual(['low']);
  lanes.wakeDue(100);
  expect([keysOf(lanes), lanes.nextReturn]).toEqual([['b'], 200]);
  lanes.wakeKey('c');
  expect(keysOf(lanes)).toEqual(['b', 'c']);
});

test('no job is ever below its floor, and a lane with jobs is known unless it is said to be forgotten', () => {
  const add = fc.record({ key: fc.constantFrom(...'abcdefgh'.split('')), number: fc.nat(50) });
  const step = fc.oneof(add, fc.constantFrom('serve', 'rest'));
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const lanes = new Lanes(3);
    lanes.isWhole = true;
    const jobs = new Map<string, number[]>();
    for (const next of steps) {
      const [lane] = lanes.next(1);
      if (typeof next === 'object') {
        jobs.set(
          next.key,
          [...(jobs.get(next.key) ?? []), next.number].sort((a, b) => a - b),
        );
        lanes.note(0, next.key, next.number);
      } else if (lane) {
        const own = jobs.get(lane.key) ?? [];
        expect(own.shift()).toBeGreaterThanOrEqual(lane.floor);
        lanes.served(lane, own[0] ?? null, next === 'rest' ? 1 : undefined);
      }
    }
    lanes.wakeDue(1);
    const waiting = [...jobs].filter(([, own]) => own.length > 0).map(([key]) => key);
    expect(keysOf(lanes).length).toBeLessThanOrEqual(6);
    if (!lanes.hasForgotten) expect(keysOf(lanes).sort()).toEqual(waiting.sort());
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
