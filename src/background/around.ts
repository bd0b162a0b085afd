import type { Environment } from '../core/environment.js';
import { type Outcome, TrysailError } from '../core/errors.js';
import { outcomeOf } from '../core/outcome.js';
import { within } from '../core/within.js';

/** How the code of a saga's step, or of a job, ended. */
export type StepResult =
  { ok: true; value: unknown } | { ok: false; error: unknown; outcome: Outcome };

/** Makes one attempt. */
export type RunStep = () => Promise<StepResult>;

/** How much longer than its step's `timeout` a hook may take. */
const HOOK_GRACE = 1000;
const HOOKS = { step: 'aroundStep', job: 'aroundJob' };

/**
 * Runs an attempt inside an `aroundStep` or `aroundJob` hook. The hook can stop the step from running, but has no
 * say in how one that ran has ended: a faulty hook must not turn a failed charge into a done one.
 */
export async function runAround<Attempt>(
  hook: (attempt: Attempt, run: () => Promise<unknown>) => unknown,
  step: { attempt: Attempt; timeout: number; run: RunStep },
  { clock, logger }: Environment,
  work: keyof typeof HOOKS = 'step',
): Promise<StepResult> {
  // Not a `UsageError`, which would count as a refusal and end the work at once.
  const misuse = (what: string): Error =>
    new TrysailError(`The ${HOOKS[work]} hook ${what}.`, {
      code: 'HOOK_FAILED',
      outcome: 'not-run',
    });
  let running: Promise<StepResult> | undefined;
  let isOver = false;
  async function run(): Promise<unknown> {
    if (isOver && !running) throw misuse('called run after it had ended');
    const result = await (running ??= step.run());
    if (result.ok) return result.value;
    throw result.error;
  }
  function runMuted(): Promise<unknown> {
    const promise = run();
    // The attempt reports its own failure, whether or not the hook awaits it.
    promise.catch(() => {});
    return promise;
  }

  const answering = new Promise((resolve) => resolve(hook(step.attempt, runMuted)));
  const late = (): Error => misuse(`outlasted the ${work}'s timeout`);
  const answer = await within(clock, step.timeout + HOOK_GRACE, answering, late).then(
    (value) => ({ ok: true as const, value }),
    (error: unknown) => ({ ok: false as const, error }),
  );
  isOver = true;

  if (!running) {
    if (answer.ok) return { ok: false, error: misuse('never called run'), outcome: 'not-run' };
    return { ...answer, outcome: outcomeOf(answer.error) === 'refused' ? 'refused' : 'not-run' };
  }
  const result = await running;
  if (answer.ok !== result.ok || !Object.is(contentOf(answer), contentOf(result))) {
    const err = answer.ok ? misuse('did not return what run did') : answer.error;
    logger.error(
      { err, hook: HOOKS[work] },
      `A hook failed, so the ${work}'s own result was used.`,
    );
  }
  return result;
}

const contentOf = (ended: { value: unknown } | { error: unknown }): unknown =>
  'value' in ended ? ended.value : ended.error;
