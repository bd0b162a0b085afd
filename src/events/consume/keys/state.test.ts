import { expect, test } from 'vitest';
import { seededRandom } from '../../../testing/seeded-random.js';
import { advance, judge } from './cursor.js';
import { endJob, takeJob } from './jobs.js';
import { type Entry, entryOf, Lane, wasTried } from './lane.js';
import { planKey } from './plan.js';
import type { LaneState } from './state.js';
import { CLEAR, type Cursor, isDue, newCursor } from './wait.js';

const EVENTS = Array.from({ length: 12 }, (_, index) => ({
  sequence: index + 1,
  id: `e${index + 1}`,
  previousId: index === 0 ? null : `e${index}`,
  time: index + 1,
  text: '',
}));
type Event = (typeof EVENTS)[number];

const settings = {
  attempts: 3,
  backoff: () => 5,
  retryBlockedEvery: 20,
  handlerTimeout: 30,
  gapTimeout: 30,
};

/** Two instances, a careless broker and a database, for one key. Faults happen with the chance `faults`. */
class Model {
  faults = 0.15;
  now = 0;
  cursor: Cursor = newCursor('k');
  readonly unacked = new Set(EVENTS);
  readonly parked = new Map<string, Event>();
  readonly effects: number[] = [];
  readonly lanes: Lane[];
  /** The events that each lane has given to a handler, since it was last idle. */
  private readonly given = new Map<Lane, Set<number>>();

  constructor(
    private readonly random: () => number,
    private readonly moves: Set<string>,
  ) {
    this.lanes = [this.newLane(), this.newLane()];
  }

  step(): void {
    this.now++;
    const index = Math.floor(this.random() * 2);
    const lane = this.lanes[index] as Lane;
    const roll = this.random();
    if (this.chance(0.1)) this.crash(index);
    else if (roll < 0.3) this.deliver(lane);
    else if (roll < 0.4 && isDue(this.cursor, this.now)) lane.apply({ type: 'nudged' });
    else this.work(lane);
    const { name } = lane.state;
    if (name === 'idle') expect(lane.entries).toEqual([]);
    if (['ready', 'quarantined', 'polling'].includes(name)) expect(lane.entries).not.toEqual([]);
  }

  private chance(weight = 1): boolean {
    return this.random() < this.faults * weight;
  }

  private newLane(): Lane {
    return new Lane('k', (lane, from) => {
      this.moves.add(`${from} > ${lane.state.name}`);
      if (lane.state.name === 'idle') this.given.delete(lane);
    });
  }

  private crash(index: number): void {
    const { state } = this.lanes[index] as Lane;
    if (state.name === 'running' && this.cursor.state === 'queued') {
      this.cursor = { ...this.cursor, state: 'running', hold: 'dead' };
    }
    this.lanes[index] = this.newLane();
  }

  private deliver(lane: Lane): void {
    const from = this.chance() ? EVENTS : [...this.unacked];
    const event = from[Math.floor(this.random() ** 3 * from.length)];
    if (!event) return;
    const delivery = { body: '', redelivered: false, ack: () => this.unacked.delete(event) };
    lane.add(entryOf(lane, event, this.now, { delivery, envelope: undefined } as never));
    const redelivered = this.chance() ? event.sequence : undefined;
    lane.apply({ type: 'arrived', redelivered, wary: this.chance() });
  }

  private work(lane: Lane): void {
    const actions: Record<LaneState['name'], () => unknown> = {
      idle: () => {},
      ready: () => takeJob([lane], { events: 3, keys: 1, isList: false }),
      quarantined: () => takeJob([lane], { events: 1, keys: 1, isList: false }),
      polling: () => {
        const [position, standstill] = [this.cursor.sequence, this.random() < 0.3];
        lane.apply({ type: 'peeked', position, troubled: this.cursor.attempts > 0, standstill });
      },
      running: () => this.run(lane),
      delayed: () => lane.apply({ type: 'delayOver' }),
      stale: () => lane.apply({ type: 'reconcileStarted' }),
      reconciling: () => this.reconcile(lane),
    };
    actions[lane.state.name]();
  }

  private run(lane: Lane): void {
    const job = lane.entries.filter(({ taken }) => taken);
    const [first, last] = [job[0] as Entry, job.at(-1) as Entry];
    const isFree = [null, 'gap', 'ready', 'queued'].includes(this.cursor.state);
    if (!isFree || judge(this.cursor, first) !== 'next') lane.apply({ type: 'missed' });
    else {
      const given = this.given.get(lane) ?? new Set();
      for (const entry of job) if (given.has(entry.sequence)) expect(wasTried(entry)).toBe(true);
      this.given.set(lane, new Set([...given, ...job.map(({ sequence }) => sequence)]));
      lane.apply({ type: 'tried', through: last.sequence });
      const failure = { sequence: first.sequence, message: 'No.', hopeless: false };
      if (this.chance()) lane.apply({ type: 'failed', failure });
      else if (this.chance(2)) lane.apply({ type: 'setBack', mishap: true });
      else this.commit(lane, job);
    }
    endJob(job);
  }

  private commit(lane: Lane, job: Entry[]): void {
    const position = advance(this.cursor, job);
    const more = this.cursor.head > position.sequence || this.cursor.state !== null;
    const waits = more && ({ state: 'queued', dueAt: this.now + settings.handlerTimeout } as const);
    this.cursor = { ...this.cursor, ...CLEAR, ...position, ...waits };
    this.effects.push(...job.map(({ sequence }) => sequence));
    // The reply to the commit is lost.
    if (this.chance()) return lane.apply({ type: 'setBack', mishap: false });
    for (const { deliveries } of job) deliveries[0]?.ack();
    lane.pass(job, more);
  }

  private reconcile(lane: Lane): void {
    if (this.chance()) return lane.apply({ type: 'reconcileFailed' });
    const { cursor, now } = this;
    const { failure, known } = lane.state as Extract<LaneState, { failure: unknown }>;
    const arrived = lane.entries.filter(({ deliveries }) => deliveries.length > 0);
    const owned = cursor.state !== 'running' && cursor.sequence === known.ownedAt;
    const parked = [...this.parked.values()];
    const situation = { cursor, arrived, parked, heads: [], failure, owned, room: 4, now };
    const { wait, run, park, discard } = planKey(situation, settings);
    this.cursor = { ...cursor, ...wait };
    for (const { sequence, id } of park) this.parked.set(id, EVENTS[sequence - 1] as Event);
    for (const { id } of discard) this.parked.delete(id);
    for (const entry of arrived) if (!run.includes(entry)) entry.deliveries[0]?.ack();
    lane.entries = run.map((event) => ('lane' in event ? event : entryOf(lane, event, now)));
    lane.apply({
      type: 'reconciled',
      position: cursor.sequence,
      canRun: run.length > 0,
      inCharge: run.length > 0 && wait.state === 'queued',
      attempts: wait.attempts,
      crashes: wait.crashes,
      suspectThrough: 0,
      triedThrough: 0,
    });
  }
}

test('a key ends idle with every event handled once, by the moves in the diagram', () => {
  const moves = new Set<string>();
  for (let seed = 1; seed <= 100; seed++) {
    const model = new Model(seededRandom(seed), moves);
    for (let steps = 0; steps < 300; steps++) model.step();
    model.faults = 0;
    const isDone = (): boolean =>
      model.unacked.size + model.parked.size === 0 &&
      model.lanes.every(({ state }) => state.name === 'idle');
    for (let steps = 0; steps < 3000 && !isDone(); steps++) model.step();

    const effects = EVENTS.map(({ sequence }) => sequence);
    expect({ seed, done: isDone(), effects: model.effects }).toEqual({ seed, done: true, effects });
  }
  const allowed = {
    idle: ['ready', 'polling', 'stale'],
    ready: ['running', 'polling', 'stale'],
    quarantined: ['running', 'polling', 'stale'],
    polling: ['ready', 'quarantined', 'stale'],
    running: ['idle', 'ready', 'quarantined', 'polling', 'stale', 'delayed'],
    delayed: ['stale'],
    stale: ['reconciling'],
    reconciling: ['idle', 'ready', 'quarantined', 'polling', 'stale', 'delayed'],
  };
  const diagram = Object.entries(allowed).flatMap(([from, all]) =>
    all.map((to) => `${from} > ${to}`),
  );
  expect(diagram).toEqual(expect.arrayContaining([...moves]));
  expect(new Set([...moves].map((move) => move.split(' ')[0]))).toEqual(
    new Set(Object.keys(allowed)),
  );
});
