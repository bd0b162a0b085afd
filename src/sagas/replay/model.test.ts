import { setImmediate as nextTick } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { systemClock } from '../../core/clock.js';
import { Refusal } from '../../core/errors.js';
import { payload } from '../../core/payload.js';
import { MemorySaga } from '../../testing/saga/memory-saga.js';
import { defineSaga } from '../definition.js';
import type { SagaWithSignals, SignalTypes } from '../types.js';
import type { Departure } from '../worker/execution.js';

type Saga = SagaWithSignals<{ go: SignalTypes[string] }>;
type Reply = 'ok' | 'refused' | 'reply-lost' | 'request-lost';
type Program =
  | { do: 'step'; replies: Reply[]; ticks: number }
  | { do: 'sleep' | 'signal' }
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
  record!: MemorySaga;

  /** Later steps are named after earlier answers, so a replay in another order cannot fit. */
  async interpret(saga: Saga, node: Program, path: string): Promise<string> {
    if (node.do === 'step') return this.step(saga, node, path);
    if (!('first' in node)) {
      await (node.do === 'sleep' ? saga.sleep(path, '1h') : saga.waitFor('go', { timeout: '2h' }));
      return path;
    }
    const first = this.interpret(saga, node.first, `${path}<`);
    const second = (after = '') =>
      this.interpret(saga, node.second, `${path}>${after.length}${after.at(-2)}`);
    if (node.do === 'sequence') return second(await first);
    if (node.do === 'catch') return first.catch((error) => second(error.step));
    return node.do === 'race'
      ? Promise.race([first, second()])
      : (await Promise.all([first, second()])).join();
  }

  private step(saga: Saga, node: Program & { do: 'step' }, name: string): Promise<string> {
    const saved = () => this.record.state.entries;
    return saga.step(name, {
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
        await afterTicks(node.ticks);
        this.applied.delete(name);
        if (!this.undone.includes(name)) this.undone.push(name);
      },
    });
  }
}

const scenario = fc.record({
  root: program,
  crashesAfter: fc.array(fc.nat(12), { maxLength: 5 }),
  cancelAfter: fc.option(fc.nat(20), { freq: 2 }),
  signals: fc.nat(3),
});

test('any program, under any replies, crashes and cancellation, ends with the right effects', async () => {
  const seen = { completed: 0, compensated: 0, crashes: 0, undoneInDoubt: 0 };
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
        (saga) => world.interpret(saga, root, '/'),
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
        const lastFirst = steps.map(({ name }) => name).reverse();
        expect(world.undone).toEqual(lastFirst.filter((name) => world.undone.includes(name)));
      }
      expect(record.state.entries.filter(({ state }) => /running|waiting/.test(state))).toEqual([]);
      seen[departure.status as 'completed' | 'compensated']++;
      seen.undoneInDoubt += steps.filter(({ outcome }) => outcome === 'unknown').length;
    },
  );
  await fc.assert(property, { seed: 20_260_501, numRuns: 1500 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
});
