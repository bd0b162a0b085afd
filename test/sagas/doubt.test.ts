import { circuitBreaker, outcomeOf, Refusal, RejectedError, singleRequest, timeout } from 'trysail';
import { httpClient } from 'trysail/http';
import { defineSaga, retrySaga, type Saga, type StepCall, StepError } from 'trysail/sagas';
import { testSaga } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { deaf, expireLeases, fail, gate, quiet, recorder, serve, startWorker } from './support.js';

const steps = { backoff: { initial: 1 }, attempts: 4 };
const shut = () => new RejectedError('Open.', { code: 'CIRCUIT_OPEN', outcome: 'not-run' });

/** A call that is turned away before it starts. */
const turnedAway = () => timeout('1m').run(fail(shut()), { classify: singleRequest });
/** What a step is told of such a call. */
const told = () => turnedAway().catch(outcomeOf);

test('testSaga puts the attempt after a lost reply or a crash in doubt too', async () => {
  const seen: string[] = [];
  const definition = defineSaga({ name: 'test' }, (saga) =>
    saga.step('a', { run: async (call) => void seen.push(`${call.attempt} ${await told()}`) }),
  );
  await testSaga(definition, { input: undefined, check() {} });
  expect(new Set(seen)).toEqual(new Set(['1 not-run', '2 unknown']));
});

describeWith('postgres', 'doubt across the attempts of a step', () => {
  const postgres = usePostgres();

  async function start<Result>(body: (saga: Saga) => Promise<Result>) {
    const definition = defineSaga({ name: 'test', steps }, body);
    const db = await postgres.open();
    const sagas = await startWorker(db, [definition]);
    return { db, sagas, definition, handle: await sagas.start(definition, { id: 'one' }) };
  }

  /** A payment provider whose breaker opens at its first failure. */
  async function provider(state: 'up' | 'losing replies' | 'busy') {
    const self = { state, charges: new Set<unknown>() };
    const baseUrl = await serve((request, response) => {
      if (self.state === 'busy') return void response.writeHead(429).end();
      self.charges.add(request.headers['idempotency-key']);
      if (self.state === 'up') response.end();
      else request.socket.destroy();
    });
    const client = httpClient({ baseUrl, idempotencyKeys: true, policy: timeout('1m') });
    onTestFinished(() => client.close());
    const breaker = circuitBreaker({ consecutiveFailures: 1, openFor: '1h', logger: quiet });
    const charge = ({ idempotencyKey }: StepCall) =>
      breaker.run(() => client.post('/', { idempotencyKey }).then(({ status }) => status), {
        classify: singleRequest,
      });
    return Object.assign(self, { charge });
  }

  test('a step that fails over on not-run does not, once the first provider may have charged', async () => {
    const [a, b] = [await provider('losing replies'), await provider('up')];
    const { handle } = await start((saga) =>
      saga.step('charge', {
        run: (call) =>
          a.charge(call).catch((error) => {
            if (outcomeOf(error) !== 'not-run') throw error;
            return b.charge(call);
          }),
      }),
    );
    const ending = await handle.result().catch((error) => error.cause.code);
    expect([a.charges.size, b.charges.size, ending]).toEqual([1, 0, 'CIRCUIT_OPEN']);
  });

  test.each([
    ['the second loses its reply, and the first recovers', 'busy', 'losing replies', [0, 1]],
    ['the first loses its reply', 'losing replies', 'up', [1, 0]],
  ] as const)('as two steps, one provider charges when %s', async (_, first, second, charges) => {
    const [a, b] = [await provider(first), await provider(second)];
    const { handle, sagas } = await start(async (saga) => {
      try {
        await saga.step('charge with A', { run: a.charge, classify: singleRequest });
      } catch (error) {
        if (!(error instanceof StepError) || error.outcome !== 'not-run') throw error;
        a.state = 'up';
        await saga.step('charge with B', { run: b.charge });
      }
    });
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect([a.charges.size, b.charges.size]).toEqual(charges);
    expect((await sagas.get('one'))?.steps.at(-1)).toMatchObject({ outcome: 'unknown' });
  });

  test('attempts that certainly did not run leave the next one free of doubt', async () => {
    const { handle } = await start((saga) =>
      saga.step('a', {
        run: (call) => (call.attempt < 3 ? turnedAway() : told()),
        classify: singleRequest,
      }),
    );
    expect(await handle.result()).toBe('not-run');
  });

  test('a transaction step is in doubt from its second attempt, as it may have called out', async () => {
    const { handle } = await start((saga) =>
      saga.transaction('a', {
        run: (_, call) => (call.attempt === 1 ? Promise.reject(new Error('Reset.')) : told()),
      }),
    );
    expect(await handle.result()).toBe('unknown');
  });

  test('the attempt after a takeover is in doubt', async () => {
    const frozen = gate();
    const definition = defineSaga({ name: 'test' }, (saga) =>
      saga.step('a', { run: (call): unknown => (call.attempt === 1 ? frozen.pass() : told()) }),
    );
    const db = await postgres.open();
    await (await startWorker(db, [definition], deaf)).start(definition, { id: 'one' });
    await frozen.reached;
    await expireLeases(db);
    const heir = await startWorker(db, [definition]);
    expect(await heir.handle(definition, 'one').result()).toBe('unknown');
  });

  test("an undo starts free of its step's doubt, and keeps its own through an operator's retry", async () => {
    const seen: string[] = [];
    const { db, handle } = await start((saga) =>
      saga.step('a', {
        run: fail(new Error('Reset.')),
        undoRetryFor: 0,
        async undo() {
          if (seen.push(await told()) === 1) throw new Error('Reset.');
        },
      }),
    );
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_STUCK' });
    await retrySaga(db, 'one');
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect(seen).toEqual(['not-run', 'unknown']);
  });

  test.each([
    ['Refusal', new Refusal('No.'), undefined],
    ['classified error', new Error('No.'), () => 'refused' as const],
  ])("one shared %s carries no other call's doubt into a saga", async (_, no, classify) => {
    const doubtful = await timeout('1m').settle(fail(no), { classify: () => 'unknown' });
    expect(doubtful).toMatchObject({ outcome: 'unknown' });
    const { log, step } = recorder();
    const { handle } = await start((saga) => saga.step('a', { ...step('a', fail(no)), classify }));
    await expect(handle.result()).rejects.toMatchObject({ code: 'SAGA_COMPENSATED' });
    expect(log).toEqual(['a']);
  });
});
