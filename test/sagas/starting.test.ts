import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { defineSaga, type SagaHooks } from 'trysail/sagas';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, gate, recorder, startWorker } from './support.js';

describeWith('postgres', 'starting sagas', () => {
  const postgres = usePostgres();

  test('one id starts one saga; other input, or bad input, throws and starts nothing', async () => {
    const { log, step } = recorder();
    const input = z.object({ a: z.number(), b: z.unknown() });
    const checked = defineSaga({ name: 'checked', input }, (saga) => saga.step('a', step('a')));
    const sagas = await startWorker(await postgres.open(), [checked]);
    const starts = await Promise.all(
      Array.from({ length: 20 }, () =>
        sagas.start(checked, { id: 'one', input: { a: 1, b: { x: 1, y: 2 } } }),
      ),
    );
    expect(starts.filter(({ created }) => created)).toHaveLength(1);
    const again = await sagas.start(checked, { id: 'one', input: { b: { y: 2, x: 1 }, a: 1 } });
    expect(await Promise.all([again, ...starts].map((each) => each.result()))).toEqual(
      Array(21).fill('a'),
    );
    expect(log).toEqual(['a']);

    const codeOf = (id: string, given: unknown) =>
      sagas.start(checked, { id, input: given as never }).catch((error) => error.code);
    expect(await codeOf('one', { a: 2, b: 0 })).toBe('SAGA_ID_REUSED');
    expect(await codeOf('two', { a: 'x', b: 0 })).toBe('INVALID_PAYLOAD');
    expect(await codeOf('two', { a: 1, b: new Set() })).toBe('NOT_JSON');
    expect(await codeOf('two', { a: 1, b: 'x'.repeat(1e6) })).toBe('TOO_LARGE');
    expect(await codeOf('t\0', { a: 1, b: 0 })).toBe('INVALID_OPTION');
    expect(await sagas.get('two')).toBeUndefined();
  });

  test('ids and names stay text', async () => {
    const text = `{"a,b"} '; drop table x; -- \\ NULL 🙂`;
    const odd = defineSaga({ name: text }, (saga, input: string) =>
      saga.step(text, { run: () => input }),
    );
    const sagas = await startWorker(await postgres.open(), [odd]);
    for (const id of [text, 'NULL']) {
      expect(await (await sagas.start(odd, { id, input: `${id}\0\ud800` })).result()).toBe(
        `${id}\0\ud800`,
      );
    }
  });

  test('no more than `concurrency` sagas run at once, and all of them finish', async () => {
    let running = 0;
    let most = 0;
    const full = gate();
    const definition = defineSaga({ name: 'test' }, (saga) =>
      saga.step('a', {
        async run() {
          most = Math.max(most, ++running);
          if (running === 5) full.open();
          await full.pass();
          running--;
        },
      }),
    );
    const sagas = await startWorker(await postgres.open(), [definition], { concurrency: 5 });
    await Promise.all(
      Array.from({ length: 60 }, async (_, id) =>
        (await sagas.start(definition, { id: `${id}` })).result(),
      ),
    );
    expect(most).toBe(5);
    expect(sagas.stats()).toMatchObject({ started: 60, completed: 60, running: 0 });
    expect(sagas.stats().commits).toBeLessThan(sagas.stats().checkpoints);
  });

  test("hooks carry the starter's trace to each attempt, and steps see nothing else of its context", async () => {
    const context = new AsyncLocalStorage<string>();
    const definition = defineSaga({ name: 'test' }, async (saga) => {
      const first = await saga.step('a', { run: () => context.getStore() ?? 'none' });
      await saga.sleep('pause', 5);
      return [first, await saga.step('b', { run: () => context.getStore() ?? 'none' })];
    });
    const sagas = await startWorker(await postgres.open(), [definition]);
    const run = (id: string) =>
      context.run('trace', async () => (await sagas.start(definition, { id })).result());
    expect(await run('plain')).toEqual(['none', 'none']);
    sagas.use({
      traceparent: () => context.getStore(),
      aroundStep: (attempt, next) => context.run(`${attempt.traceparent} ${attempt.step}`, next),
    });
    expect(await run('traced')).toEqual(['trace a', 'trace b']);
  });

  test('hooks that are added wrap those that there are, and can be taken away in any order', async () => {
    const { log, step } = recorder();
    const noting = (name: string): SagaHooks => ({
      aroundStep: (_, next) => (log.push(name), next()),
    });
    const definition = defineSaga({ name: 'test' }, (saga) => saga.step('a', step('a')));
    const sagas = await startWorker(await postgres.open(), [definition], { hooks: noting('own') });
    const run = async (id: string) => (
      await (await sagas.start(definition, { id })).result(), log.splice(0)
    );
    const [removeFirst, removeSecond] = [sagas.use(noting('first')), sagas.use(noting('second'))];
    expect(await run('all')).toEqual(['second', 'first', 'own', 'a']);
    removeFirst();
    expect(await run('two')).toEqual(['second', 'own', 'a']);
    removeSecond();
    expect(await run('one')).toEqual(['own', 'a']);
  });

  test('many waits on one signal share a listener, and leave none', async () => {
    const held = gate();
    const definition = defineSaga({ name: 'test' }, (saga) => saga.step('a', { run: held.pass }));
    const sagas = await startWorker(await postgres.open(), [definition]);
    const started = await sagas.start(definition, { id: 'one' });
    const { signal } = new AbortController();
    const results = Array.from({ length: 50 }, () => started.result({ signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    held.open();
    await Promise.all(results);
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });

  test('a logger that throws does not keep a stuck saga from being reported', async () => {
    const broken = fail(new Error('The log is full.'));
    const definition = defineSaga({ name: 'test' }, fail(new TypeError('A bug.')));
    const logger = { info: broken, warn: broken, error: broken };
    const sagas = await startWorker(await postgres.open(), [definition], { logger });
    const started = await sagas.start(definition, { id: 'one' });
    await expect(started.result()).rejects.toMatchObject({ code: 'SAGA_STUCK' });
    expect(sagas.stats()).toMatchObject({ stuck: 1, dropped: 0 });
  });
});
