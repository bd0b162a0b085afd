import fc from 'fast-check';
import { expect, test } from 'vitest';
import { advance, judge, type Link, type Position } from './cursor.js';
import { planKey } from './plan.js';
import { CLEAR, type Cursor, type Failure, newCursor, type RetrySettings } from './wait.js';

const SEEDED = { seed: 20_270_102, numRuns: 500 };
const settings: RetrySettings = {
  attempts: 3,
  backoff: () => 5,
  retryBlockedEvery: 50,
  handlerTimeout: 20,
  gapTimeout: 30,
};
const START: Cursor = newCursor('k');

/** Adds events named after `name` to a history, the first published at `time`. */
function extend(history: Link[], name: string, count: number, time: number): Link[] {
  const all = [...history];
  for (let index = 0; index < count; index++) {
    const previousId = all.at(-1)?.id ?? null;
    all.push({ sequence: all.length + 1, id: `${name}${index}`, previousId, time: time + index });
  }
  return all;
}

const step = fc.record({
  picks: fc.array(fc.nat(), { maxLength: 6 }),
  room: fc.nat(4),
  succeed: fc.nat(5),
  ending: fc.constantFrom('stop', 'fail', 'crash'),
  wait: fc.nat(30),
});
type Step = typeof step extends fc.Arbitrary<infer Value> ? Value : never;

/** One key's database rows and the broker's unacknowledged events, with no I/O. */
class Model {
  cursor = START;
  parked = new Set<Link>();
  readonly applied: Link[] = [];
  readonly unacked: Set<Link>;
  private now = 0;

  constructor(private readonly history: Link[]) {
    this.unacked = new Set(history);
  }

  /** An instance gets some events, runs a few, and then stops, fails or dies. */
  play({ picks, room, succeed, ending, wait }: Step): void {
    this.now += wait;
    const picked = new Set(picks.map((pick) => this.history[pick % this.history.length] as Link));
    const run = this.sort(
      [...picked].map((event) => ({ ...event })),
      room,
      undefined,
    );
    const done = run.slice(0, succeed);
    if (done.length > 0) this.commit(done);
    const failed = run[succeed];
    if (failed && ending === 'fail') {
      this.sort([{ ...failed }], room, {
        sequence: failed.sequence,
        message: 'no',
        hopeless: false,
      });
    } else if (failed && ending === 'crash') {
      this.parked.add(this.original(failed));
      const head = Math.max(this.cursor.head, failed.sequence);
      this.cursor = { ...this.cursor, head, state: 'running', dueAt: this.now + 20 };
    }
  }

  /** The broker redelivers only what was never acknowledged, and the sweep takes only what is due. */
  finish(): void {
    for (let round = 0; round < 2 * this.history.length; round++) {
      if (this.unacked.size === 0 && this.cursor.dueAt === null) return;
      const picks = [...this.unacked].map(({ sequence }) => sequence - 1);
      this.play({ picks, room: 3, succeed: Infinity, ending: 'stop', wait: 100 });
    }
  }

  private sort(arrived: Link[], room: number, failure: Failure | undefined): Link[] {
    const { cursor, now } = this;
    const parked = [...this.parked].filter(
      ({ sequence }) => sequence <= cursor.sequence + (room || 1),
    );
    const owned = failure !== undefined;
    const plan = planKey(
      { cursor, arrived, parked, heads: [], failure, owned, room, now },
      settings,
    );
    if (cursor.state === 'retrying' && (cursor.dueAt ?? 0) > now) expect(plan.run).toEqual([]);
    this.cursor = { ...cursor, ...plan.wait };
    for (const event of plan.discard) this.parked.delete(event);
    for (const event of plan.park) this.parked.add(this.original(event));
    for (const event of arrived)
      if (!plan.run.includes(event)) this.unacked.delete(this.original(event));
    return plan.run;
  }

  private commit(events: Link[]): void {
    const { cursor } = this;
    const more = cursor.state === null ? {} : ({ state: 'queued', dueAt: this.now + 20 } as const);
    this.cursor = { ...cursor, ...advance(cursor, events), ...CLEAR, ...more };
    for (const event of events) this.applied.push(this.original(event));
    for (const event of events) this.unacked.delete(this.original(event));
  }

  private original({ sequence }: Link): Link {
    return this.history[sequence - 1] as Link;
  }
}

test('any deliveries, failures and crashes apply each event once, in order, and strand none', () => {
  const steps = fc.array(step, { maxLength: 60, size: 'max' });
  const property = fc.property(fc.integer({ min: 1, max: 24 }), steps, (length, script) => {
    const history = extend([], 'e', length, 1);
    const model = new Model(history);
    for (const each of script) model.play(each);
    model.finish();
    expect(model.applied).toEqual(history);
    expect([model.cursor.state, model.parked.size]).toEqual([null, 0]);
  });
  fc.assert(property, SEEDED);
});

test("a handled event is always seen, even if the producer's clock jumps about", () => {
  const times = fc.array(fc.nat(1000), { minLength: 1, maxLength: 50, size: 'max' });
  const property = fc.property(times, (clock) => {
    const history = extend([], 'e', clock.length, 0).map((event, at) => ({
      ...event,
      time: clock[at] ?? 0,
    }));
    const position = history.reduce<Position>((reached, event) => advance(reached, [event]), START);
    expect(new Set(history.map((event) => judge(position, event)))).toEqual(new Set(['seen']));
  });
  fc.assert(property, SEEDED);
});

test("a restored producer's events are never seen, and never next", () => {
  const count = fc.integer({ min: 1, max: 40 });
  const property = fc.property(fc.nat(40), count, count, (shared, lost, added) => {
    const backup = extend([], 'shared', shared, 1);
    const position = advance(START, extend(backup, 'old', lost, 100));
    const fresh = extend(backup, 'new', added, 200).slice(shared);
    const expected = fresh.map(({ sequence }) =>
      sequence > shared + lost + 1 ? 'early' : 'conflict',
    );
    expect(fresh.map((event) => judge(position, event))).toEqual(expected);
  });
  fc.assert(property, SEEDED);
});

test('a number issued twice is caught by its id when the clock is no help', () => {
  const history = extend([], 'old', 40, 100);
  const position = advance(START, history);
  const twins = [1, 25, 40].map((sequence) => ({
    sequence,
    id: 'twin',
    previousId: null,
    time: 1,
  }));
  expect(twins.map((event) => judge(position, event))).toEqual([
    'conflict',
    'conflict',
    'conflict',
  ]);
});
