import { setImmediate as nextTick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { systemClock } from '../../core/clock.js';
import { Refusal } from '../../core/errors.js';
import { payload } from '../../core/payload.js';
import { MemorySaga } from '../../testing/saga/memory-saga.js';
import { defineSaga } from '../definition.js';
import type { SagaBranch, SagaWithSignals, SignalTypes } from '../types.js';
import type { Departure } from '../worker/execution.js';
import type { Entry } from './history.js';

type Saga = SagaWithSignals<{ go: SignalTypes[string] }>;
type Place = { on: SagaBranch; prefix: string };
type Reply = 'ok' | 'refused' | 'reply-lost' | 'request-lost';
type Program =
  | { do: 'step'; replies: Reply[]; ticks: number }
  | { do: 'sleep' | 'signal' }
  | { do: 'map'; branches: Program[]; concurrency: number }
  | { do: 'sequence' | 'all' | 'race' | 'catch'; first: Program; second: Program };

const reply = fc.constantFrom<Reply>('ok', 'ok', 'ok', 'refused', 'reply-lost', 'request-lost');
const { program } = fc.letrec<{ program: Program }>((tie) => ({
  program: fc.oneof(
    { maxDepth: 4 },
    {
      weight: 4,
      arbitrary: fc.record({
        do: fc.constant('step' as const),
        replies: fc.array(reply, { maxLength: 3 }),
        ticks: fc.nat(4),
      }),
    },
    {
      weight: 1,
      arbitrary: fc.record({ do: fc.constantFrom('sleep' as const, 'signal' as const) }),
    },
    {
      weight: 3,
      arbitrary: fc.record({
        do: fc.constant('map' as const),
        branches: fc.array(tie('program'), { maxLength: 4 }),
        concurrency: fc.integer({ min: 1, max: 3 }),
      }),
    },
    {
      weight: 9,
      arbitrary: fc.record({
        do: fc.constantFrom(...(['sequence', 'sequence', 'all', 'race', 'catch'] as const)),
        first: tie('program'),
        second: tie('program'),
      }),
    },
  ),
}));

async function afterTicks(ticks: number): Promise<void> {
  for (let tick = 0; tick < ticks; tick++) await nextTick();
}

/** Services behind a barrier, which also note every breach of the engine's promises. */
class World {
  readonly applied = new Set<string>();
  readonly undone: string[] = [];
  readonly breaches: string[] = [];
  /** The branches that the latest run of the body has begun and not ended, by their map. */
  branches = new Map<string, Set<number>>();
  undoneSideBySide = 0;
  record!: MemorySaga;

  /** Later steps are named after earlier answers, so a replay in another order cannot fit. */
  async interpret(saga: Place, node: Program, path: string): Promise<string> {
    if (node.do === 'step') return this.step(saga, node, path);
    if (node.do === 'map') return this.map(saga, node, path);
    if (!('first' in node)) {
      if (node.do === 'sleep') await saga.on.sleep(path, '1h');
      else if (saga.prefix) await saga.on.sleep(path, new Date(5_000_000));
      else await (saga.on as Saga).waitFor('go', { timeout: '2h' });
      return path;
    }
    const first = this.interpret(saga, node.first, `${path}<`);
    const second = (after = '') =>
      this.interpret(saga, node.second, `${path}>${after.length}${after.at(-2)}`.replace('.', '_'));
    if (node.do === 'sequence') return second(await first);
    if (node.do === 'catch') return first.catch((error) => second(error.step));
    return node.do === 'race'
      ? Promise.race([first, second()])
      : (await Promise.all([first, second()])).join();
  }

  private async map(saga: Place, node: Program & { do: 'map' }, path: string): Promise<string> {
    const { branches, concurrency } = node;
    const name = saga.prefix + path;
    const open = new Set<number>();
    this.branches.set(name, open);
    let hasFailed = false;
    const mapping = saga.on.map(path, branches, { concurrency }, async (on, branch, index) => {
      if (open.add(index).size > concurrency) this.breaches.push(`${name} ran too many at once`);
      if (hasFailed) this.breaches.push(`${name} began a branch after it failed`);
      const answer = this.interpret({ on, prefix: `${name}.${index}.` }, branch, '/');
      return { index, answer: await answer.finally(() => open.delete(index)) };
    });
    mapping.catch(() => (hasFailed = true));
    const results = await mapping;
    if (results.length !== branches.length || results.some(({ index }, at) => index !== at)) {
      this.breaches.push(`${name} gave its results out of order`);
    }
    return results.map(({ answer }) => answer).join();
  }

  private step(saga: Place, node: Program & { do: 'step' }, path: string): Promise<string> {
    const name = saga.prefix + path;
    const saved = () => this.record.state.entries;
    return saga.on.step(path, {
      run: async (call) => {
        if (saved().find((entry) => entry.name === name)?.state !== 'running') {
          this.breaches.push(`${name} ran without a saved announcement, or after its checkpoint`);
        }
        if (this.record.state.cause) this.breaches.push(`${name} began after the saga turned back`);
        await afterTicks(node.ticks);
        const answer = node.replies[call.attempt - 1] ?? 'ok';
        if (answer === 'refused' || this.undone.includes(name)) throw new Refusal('No.');
        if (answer !== 'request-lost') this.applied.add(name);
        if (answer !== 'ok') throw new Error('No answer.');
        return name;
      },
      undo: async () => {
        if (saved().some(({ kind, state }) => kind === 'step' && state === 'running')) {
          this.breaches.push(`${name} was undone while a step was running`);
        }
        const undoing = saved().filter(({ kind, state }) => kind === 'undo' && state === 'running');
        if (undoing.length > 1) this.undoneSideBySide++;
        await afterTicks(node.ticks);
        this.applied.delete(name);
        if (!this.undone.includes(name)) this.undone.push(name);
      },
    });
  }
}

/**
 * Where two steps part ways, the slots of what each is or belongs to. Nothing if they are in different
 * branches of one map, which are undone in any order.
 */
function slotsAtFork(one: string, other: string, entries: Entry[]): number[] {
  const [ones, others] = [one.split('.'), other.split('.')];
  const fork = ones.findIndex((part, at) => part !== others[at]);
  if (fork % 2 === 1) return [];
  const names = [ones, others].map((parts) => parts.slice(0, fork + 1).join('.'));
  return names.map((name) => entries.findIndex((entry) => entry.name === name));
}

const scenario = fc.record({
  root: program,
  crashesAfter: fc.array(fc.nat(12), { maxLength: 5 }),
  cancelAfter: fc.option(fc.nat(20), { freq: 2 }),
  signals: fc.nat(3),
});

test('any program, under any replies, crashes and cancellation, ends with the right effects', async () => {
  const seen = { completed: 0, compensated: 0, crashes: 0, undoneInDoubt: 0, undoneSideBySide: 0 };
  const property = fc.asyncProperty(
    scenario,
    async ({ root, crashesAfter, cancelAfter, signals }) => {
      const world = new World();
      const definition = defineSaga(
        {
          name: 'model',
          signals: { go: payload() },
          steps: { attempts: 3, backoff: { initial: 0 } },
        },
        (on) => {
          world.branches = new Map();
          return world.interpret({ on, prefix: '' }, root, '/');
        },
      );
      let now = 0;
      const clock = { ...systemClock, wallTime: () => now };
      const record = new MemorySaga({ id: 'one', input: undefined, clock });
      world.record = record;
      for (let sent = 0; sent < signals; sent++) record.signal('go', undefined);
      let hasEnded = false;
      let wasCancelled = false;
      if (cancelAfter !== null) {
        void afterTicks(cancelAfter).then(
          () => (wasCancelled = !hasEnded && record.cancel('Enough.')),
        );
      }

      let departure: Departure | undefined;
      for (let life = 0; !departure || departure.wakeAt !== undefined; life++) {
        now = departure?.wakeAt ?? now;
        const execution = record.claim(definition);
        const crashAfter = crashesAfter[life];
        if (crashAfter !== undefined)
          void afterTicks(crashAfter).then(() => execution.abort('crash'));
        departure = await execution.run().catch((error) => {
          if (error !== 'crash') throw error;
          seen.crashes++;
          return undefined;
        });
      }
      hasEnded = true;
      // Requests of dead workers land even after the end.
      await afterTicks(5);

      const steps = record.state.entries.filter(({ kind }) => kind === 'step');
      const done = steps.filter(({ state }) => state === 'done').map(({ name }) => name);
      expect(departure.problem).toBeUndefined();
      expect(world.breaches).toEqual([]);
      expect(departure.status).toMatch(
        wasCancelled ? /^compensated$/ : /^(completed|compensated)$/,
      );
      expect([...world.applied].sort()).toEqual(
        departure.status === 'completed' ? done.sort() : [],
      );
      if (!wasCancelled) {
        const outOfOrder = world.undone.filter((name, at) =>
          world.undone.slice(at + 1).some((later) => {
            const [first = 0, second = 0] = slotsAtFork(name, later, record.state.entries);
            return first < second;
          }),
        );
        expect(outOfOrder).toEqual([]);
      }
      if (departure.status === 'completed') {
        expect([...world.branches].filter(([, open]) => open.size > 0)).toEqual([]);
      }
      seen.undoneSideBySide += world.undoneSideBySide;
      expect(record.state.entries.filter(({ state }) => /running|waiting/.test(state))).toEqual([]);
      seen[departure.status as 'completed' | 'compensated']++;
      seen.undoneInDoubt += steps.filter(({ outcome }) => outcome === 'unknown').length;
    },
  );
  await fc.assert(property, { seed: 20_260_501, numRuns: 1500 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
});
