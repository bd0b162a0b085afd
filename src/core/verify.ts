import type { Verdict } from './call.js';
import { CallHandle, untilAborted } from './call-handle.js';
import type { CallScope, Reply } from './contract.js';
import { formatDuration, parseDuration } from './duration.js';
import { type Outcome } from './errors.js';
import { setExpiry } from './expiry.js';
import { rule } from './options.js';
import { Scope } from './scope.js';
import { fieldOf } from './thrown.js';
import { timedOut } from './within.js';

const UNSURE = { state: 'unsure' } as const;

export const verdictRule = rule<Verdict<unknown>>(
  "an object whose state is 'done', 'absent' or 'unsure'",
  (answer) => ['done', 'absent', 'unsure'].includes(fieldOf(answer, 'state') as string),
);

/** Asks the call's `verify` whether it happened. Whatever goes wrong with the asking keeps the doubt. */
export async function askVerify(call: CallScope): Promise<Verdict<unknown>> {
  const { run } = call;
  const { clock } = run.environment;
  const limit = parseDuration(run.options.verifyTimeout ?? '10s');
  const scope = new Scope(call, { expiresAt: clock.now() + limit, clock }, run);
  const follower = { aborted: () => scope.follow() };
  const timer = setExpiry(
    clock,
    () => {
      const message = `verify gave no answer within ${formatDuration(limit)}.`;
      scope.abort(timedOut(message), 'timeout');
    },
    limit,
  );
  call.watch(follower);
  const handle = new CallHandle(scope, run.attempts);
  try {
    const answer = await untilAborted(scope, handle, run.options.verify?.(handle));
    const verdict = verdictRule(answer, 'The answer of verify');
    if (verdict.state === 'absent') run.doubt = false;
    return verdict;
  } catch (err) {
    const warning = 'verify failed, so the outcome stays unknown.';
    if (!call.cause) run.logger.warn({ err }, warning);
    return UNSURE;
  } finally {
    timer.cancel();
    handle.release();
    call.unwatch(follower);
  }
}

/** Whether a failure is in doubt that `verify` could settle, and no `retry` is there to ask it. */
export function awaitsVerdict({ run, cause }: CallScope): boolean {
  return run.options.verify !== undefined && run.doubt && !run.verifyClaimed && !cause;
}

/** Asks `verify`, then replies again with what was learned. */
export function verifyThen(call: CallScope, reply: Reply, error: unknown, last: Outcome): void {
  call.run.verifyClaimed = true;
  void askVerify(call).then((verdict) => {
    if (verdict.state === 'done') reply.succeed(verdict.value);
    else reply.fail(call.cause ? call.reason : error, afterVerdict(verdict, last));
  });
}

/** An attempt that is absent for good did not run, as far as anyone can ever tell. */
export function afterVerdict(verdict: Verdict<unknown>, last: Outcome): Outcome {
  return verdict.state === 'absent' && last === 'unknown' ? 'not-run' : last;
}
