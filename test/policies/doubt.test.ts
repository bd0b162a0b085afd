import {
  type Call,
  circuitBreaker,
  definePolicy,
  fallback,
  hedge,
  outcomeOf,
  pipeline,
  Refusal,
  RejectedError,
  retry,
  standard,
} from 'trysail';
import { manualClock } from 'trysail/testing';
import { describe, expect, test } from 'vitest';
import { RequestDeadline, withRequestDeadline } from '../../src/core/request-deadline.js';
import { failing, failingWith, held, never, recordingLogger } from './scenario.js';

const lost = () => new Error('The reply was lost.');
const again = () => retry({ idempotent: true, backoff: { initial: 0 } });

function openBreaker() {
  const breaker = circuitBreaker();
  breaker.isolate();
  return breaker;
}

describe('a run inside a later attempt', () => {
  test('is not "not run" once an earlier attempt may have charged, so the other provider is not called', async () => {
    const providerA = circuitBreaker({ consecutiveFailures: 2, logger: recordingLogger() });
    const charges: string[] = [];
    const result = await again().settle(async () => {
      const first = await providerA.settle(() => {
        charges.push('A');
        throw lost();
      });
      if (first.ok || first.outcome !== 'not-run') throw first.ok || first.error;
      charges.push('B');
    });
    expect(charges).toEqual(['A', 'A']);
    expect(result).toMatchObject({ outcome: 'unknown', error: { code: 'CIRCUIT_OPEN' } });
  });

  test('is "not run" if no earlier attempt ran, and so are calls beside it and after it', async () => {
    const breaker = openBreaker();
    const probe = async () => outcomeOf(await breaker.run(never).catch((error) => error));
    const inside: string[] = [];
    const step = async (call: Call) => {
      if (call.attempt === 1) throw lost();
      inside.push(await probe());
    };
    await again().run(step, { classify: () => 'not-run' });
    const rest = held<void>();
    const doubting = again().run((call) => step(call).then(() => rest.action(call)));
    await expect.poll(() => inside).toEqual(['not-run', 'unknown']);
    expect(await probe()).toBe('not-run');
    rest.run(0).resolve();
    await doubting;
    expect(await probe()).toBe('not-run');
  });

  test('keeps a refusal, and may still retry what did not run', async () => {
    const inner = retry({ idempotent: false, backoff: { initial: 0 } });
    const { action } = failingWith(lost(), new Refusal('no'));
    const result = await again().run((call) => {
      if (call.attempt === 1) throw lost();
      return inner.settle(action, {
        classify: (error) => (error instanceof Refusal ? undefined : 'not-run'),
      });
    });
    expect(result).toMatchObject({ outcome: 'refused', attempts: 2 });
  });

  test('is in doubt while a hedged attempt is still running', async () => {
    const clock = manualClock();
    const result = hedge({ after: 1, idempotent: true, clock }).run((call) =>
      call.attempt === 1 ? never() : openBreaker().settle(never),
    );
    await clock.advance(1);
    expect(await result).toMatchObject({ outcome: 'unknown' });
  });

  test('is in doubt in a request that is itself a retry', async () => {
    const request = new RequestDeadline(manualClock(), Infinity, true);
    const result = withRequestDeadline(request, () => openBreaker().settle(never));
    expect(await result).toMatchObject({ outcome: 'unknown', attempts: 0 });
  });
});

describe('an error that is kept in a constant', () => {
  test('is refused again after it has ended a call that was in doubt', async () => {
    const NO = new Refusal('no', { code: 'DECLINED' });
    const policy = standard({
      idempotent: true,
      retry: { backoff: { initial: 0 } },
      circuitBreaker: { consecutiveFailures: 2 },
    });
    const doubtful = await policy.run(failingWith(lost(), NO).action).catch((error) => error);
    for (let call = 0; call < 5; call++) {
      const settled = await policy.settle(failing(NO));
      expect(settled).toEqual({ ok: false, error: NO, outcome: 'refused', attempts: 1 });
    }
    expect(policy.circuitBreaker?.state).toBe('closed');
    expect([outcomeOf(doubtful), outcomeOf(NO)]).toEqual(['unknown', 'refused']);
    expect(doubtful).toBeInstanceOf(Refusal);
    expect(doubtful).toMatchObject({ code: 'DECLINED', message: 'no', stack: NO.stack });
  });

  test('is left alone when it is frozen, or has private fields', async () => {
    class Declined extends Refusal {
      readonly #reason = 'stolen';
      get reason() {
        return this.#reason;
      }
      explain() {
        return `The card is ${this.#reason}.`;
      }
    }
    const NO = Object.freeze(new Declined('no'));
    const error = await again()
      .run(failingWith(lost(), NO).action)
      .catch((thrown) => thrown);
    expect([outcomeOf(error), error.reason, error.explain()]).toEqual([
      'unknown',
      'stolen',
      'The card is stolen.',
    ]);
  });

  test("is still 'not-run' when a policy of the user's own throws it", async () => {
    const BUSY = new RejectedError('busy', { code: 'BUSY', outcome: 'not-run' });
    const policy = pipeline(
      again(),
      definePolicy((call, next) =>
        call.attempt === 1 && call.options.partition ? next(call) : Promise.reject(BUSY),
      ),
    );
    expect(await policy.settle(failing(), { partition: 'a' })).toMatchObject({
      outcome: 'unknown',
    });
    expect(await policy.settle(failing())).toMatchObject({ outcome: 'not-run', error: BUSY });
  });
});

describe('a fallback does not stand in for a write that may have run', () => {
  const other = fallback(async () => 'charged by the other provider');
  const once = (options = {}) => standard({ idempotent: false, ...options });

  test.for<[string, () => Promise<unknown>]>([
    ['said by the caller', () => other.run(failing(), { idempotent: false })],
    ['said by a retry', () => pipeline(other, once()).run(failing())],
    ['with no retry', () => pipeline(other, once({ retry: false })).run(failing())],
    ['made inside the action', () => other.run(() => once().run(failing()))],
    [
      'that is idempotent only by its key',
      () => pipeline(other, again()).run((call) => call.idempotencyKey && failing()()),
    ],
  ])('%s', async ([, run]) => {
    expect(outcomeOf(await run().catch((error) => error))).toBe('unknown');
    expect(other.stats().fallbacks).toBe(0);
  });

  test('but does for one that did not run, or when whenError says so', async () => {
    const write = { idempotent: false };
    expect(await pipeline(fallback('later'), openBreaker()).run(never, write)).toBe('later');
    const pending = fallback('pending', { whenError: () => true });
    expect(await pending.run(failing(), write)).toBe('pending');
  });
});

test("a policy of the user's own cannot repeat a write that may have run", async () => {
  const twice = definePolicy((call, next) => next(call).catch(() => next(call)));
  const { action, calls } = failingWith(lost());
  expect(await twice.settle(action, { idempotent: false })).toMatchObject({
    outcome: 'unknown',
    error: { code: 'NOT_IDEMPOTENT' },
  });
  expect(calls).toHaveLength(1);
  expect(await twice.run(failingWith(lost()).action, { idempotent: true })).toBe('ok');
});
