import { Refusal, singleRequest } from 'trysail';
import {
  defineSaga,
  type Saga,
  type SagaWithSignals,
  type SignalTypes,
  type StepCall,
  StepError,
} from 'trysail/sagas';
import { expect, expectTypeOf, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { fail, gate, recorder, startWorker } from './support.js';

describeWith('postgres', 'saga steps', () => {
  const postgres = usePostgres();

  async function start<Result>(body: (saga: Saga) => Promise<Result>) {
    const definition = defineSaga({ name: 'test', steps: { backoff: { initial: 1 } } }, body);
    const sagas = await startWorker(await postgres.open(), [definition]);
    return { sagas, handle: await sagas.start(definition, { id: 'one' }) };
  }

  test('steps run in order, and their results pass through JSON on the first run', async () => {
    const { handle, sagas } = await start(async (saga) => {
      const { at } = await saga.step('first', { run: () => ({ at: new Date(0) }) });
      expectTypeOf(at).toEqualTypeOf<string>();
      return saga.step('second', { run: () => `${typeof at} \0 ${at}` });
    });
    expect(await handle.result()).toBe('string \0 1970-01-01T00:00:00.000Z');
    expect(await sagas.get('one')).toMatchObject({
      status: 'completed',
      finishedAt: expect.any(Date),
      steps: [
        { name: 'first', status: 'done', attempts: 1, endedAt: expect.any(Date) },
        { name: 'second', status: 'done' },
      ],
    });
  });

  test('each checkpoint is in the database before the next step begins', async () => {
    const db = await postgres.open();
    const definition = defineSaga({ name: 'test' }, async (saga) => {
      await saga.step('first', { run: () => 1 });
      return saga.step('second', {
        run: async () => (await sagas.get('one'))?.steps.map(({ status }) => status),
      });
    });
    const sagas = await startWorker(db, [definition]);
    expect(await (await sagas.start(definition, { id: 'one' })).result()).toEqual([
      'done',
      'running',
    ]);
  });

  test('a refusal undoes the earlier steps in reverse, and result() gives the cause', async () => {
    const { log, step } = recorder();
    const { handle } = await start(async (saga) => {
      await saga.step('a', step('a'));
      await saga.step('b', step('b'));
      await saga.step('c', step('c', fail(new Refusal('Declined.', { code: 'DECLINED' }))));
    });
    const error = await handle.result().catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'SAGA_COMPENSATED',
      step: 'c',
      cause: { code: 'DECLINED' },
    });
    expect(error.cause).toBeInstanceOf(Refusal);
    expect(log).toEqual(['a', 'b', 'c', 'undo b (done)', 'undo a (done)']);
  });

  test('retries keep one key, and the undo has its own, fit for a header', async () => {
    const calls: StepCall[] = [];
    const { handle } = await start(async (saga) => {
      await saga.step('naïve step\n', {
        attempts: 3,
        run: (call) => Promise.reject(new Error(`Attempt ${calls.push(call)}.`)),
        undo: (call) => calls.push(call),
      });
    });
    await expect(handle.result()).rejects.toThrow('Attempt 3.');
    expect(calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 1]);
    expect(new Set(calls.map(({ runKey }) => runKey))).toEqual(new Set([calls[0]?.idempotencyKey]));
    expect(new Set(calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
    expect(calls[3]?.idempotencyKey).toMatch(/^[!-~]{1,120}$/);
  });

  test('a step that outlasts its timeout is aborted, and undone as unknown', async () => {
    const { log, step } = recorder();
    let signal: AbortSignal | undefined;
    const { handle } = await start((saga) =>
      saga.step('slow', {
        ...step('slow'),
        run: (call) => new Promise(() => (signal = call.signal)),
        timeout: 20,
        retryFor: 0,
      }),
    );
    await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'TIMEOUT' } });
    expect(signal?.aborted).toBe(true);
    expect(log).toEqual(['undo slow (unknown)']);
  });

  test('a step that certainly never ran is not undone', async () => {
    const { log, step } = recorder();
    const unreachable = Object.assign(new Error('connect'), { code: 'ECONNREFUSED' });
    const { handle } = await start((saga) =>
      saga.step('a', { ...step('a', fail(unreachable)), attempts: 2, classify: singleRequest }),
    );
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect(log).toEqual(['a', 'a']);
  });

  test('a refusal after an unknown attempt does not lift the doubt', async () => {
    const { log, step } = recorder();
    const errors = [new Error('Reset.'), new Refusal('Expired token.')];
    const { handle } = await start((saga) =>
      saga.step(
        'a',
        step('a', () => Promise.reject(errors.shift())),
      ),
    );
    await expect(handle.result()).rejects.toThrow('Expired token.');
    expect(log).toEqual(['a', 'a', 'undo a (unknown)']);
  });

  test('an unknown step that the body catches is undone, though the saga completes', async () => {
    const { log, step } = recorder();
    const { handle } = await start(async (saga) => {
      try {
        return await saga.step('visa', { ...step('visa', fail(new Error('Reset.'))), attempts: 1 });
      } catch (error) {
        if (!(error instanceof StepError) || error.outcome !== 'unknown') throw error;
        return saga.step('paypal', step('paypal'));
      }
    });
    expect(await handle.result()).toBe('paypal');
    expect(log).toEqual(['visa', 'paypal', 'undo visa (unknown)']);
  });

  test('when Promise.all fails, its running sibling is settled before any undo', async () => {
    const { log, step } = recorder();
    const slow = gate();
    const { handle, sagas } = await start(async (saga) => {
      await saga.step('a', step('a'));
      await Promise.all([
        saga.step('slow', step('slow', slow.pass)).then(() => saga.step('next', step('next'))),
        saga.step('bad', step('bad', fail(new Refusal('No.')))),
      ]);
    });
    await expect.poll(async () => (await sagas.get('one'))?.status).toBe('compensating');
    expect(log).toEqual(['a', 'slow', 'bad']);
    slow.open();
    await expect(handle.result()).rejects.toThrow('No.');
    expect(log.slice(3)).toEqual(['undo slow (done)', 'undo a (done)']);
  });

  test('a Refusal thrown by the body, or a wrapped step failure, undoes the saga', async () => {
    const { log, step } = recorder();
    const refusing = await start(async (saga) => {
      await saga.step('a', step('a'));
      throw new Refusal('Too dear.');
    });
    await expect(refusing.handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    const wrapping = await start((saga) =>
      saga
        .step('b', step('b', fail(new Refusal('No.'))))
        .catch((cause) => fail(new Error('Wrapped.', { cause }))()),
    );
    await expect(wrapping.handle.result()).rejects.toMatchObject({
      code: 'SAGA_COMPENSATED',
      step: 'b',
    });
    expect(log).toEqual(['a', 'undo a (done)', 'b']);
  });

  test.each<[string, string, (saga: Saga) => Promise<unknown>]>([
    ['a bug', 'Cannot read', async () => (undefined as unknown as { id: 1 }).id],
    [
      'a repeated name, even if caught',
      'Two steps are named "a"',
      (saga) => saga.step('a', { run: () => 1 }).catch(() => 0),
    ],
    [
      'a bad option',
      'has no option "timeot"',
      (saga) => saga.step('b', { run: () => 1, timeot: 1 } as never),
    ],
    [
      'an undeclared signal',
      'has no signal "go"',
      (saga) => (saga as SagaWithSignals<SignalTypes>).waitFor('go'),
    ],
    ['a result that is not JSON', "The saga's result cannot be stored as JSON", async () => 1n],
    [
      'a step result that is too large',
      'larger than 1000000 bytes',
      (saga) => saga.step('b', { run: () => 'x'.repeat(1e6) }),
    ],
  ])(
    '%s makes it stuck with nothing undone, and it can still be cancelled',
    async (_, message, rest) => {
      const { log, step } = recorder();
      const { handle } = await start(async (saga) => {
        await saga.step('a', step('a'));
        return rest(saga);
      });
      await expect(handle.result()).rejects.toMatchObject({
        code: 'SAGA_STUCK',
        message: expect.stringContaining(message),
      });
      expect(log).toEqual(['a']);
      expect(await handle.cancel()).toBe(true);
      await expect(handle.result()).rejects.toMatchObject({ cause: { code: 'SAGA_CANCELLED' } });
      expect(log).toEqual(['a', 'undo a (done)']);
    },
  );

  test('a thousand steps run side by side', async () => {
    const { handle } = await start(async (saga) => {
      const steps = Array.from({ length: 1000 }, (_, index) =>
        saga.step(`s${index}`, { run: () => index }),
      );
      return (await Promise.all(steps)).reduce((sum, each) => sum + each);
    });
    expect(await handle.result()).toBe(499_500);
  });
});
