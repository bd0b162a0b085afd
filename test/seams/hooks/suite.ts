import { setImmediate as nextTurn } from 'node:timers/promises';
import { inspect } from 'node:util';
import { type Logger, UsageError } from 'trysail';
import { describe, expect, test } from 'vitest';
import { causesOf, messageOf } from '../../../src/core/thrown.js';

/** What a scenario is given. */
export interface Stage {
  /** The hook under test: pass it wherever a user would pass theirs. */
  hook: any;
  /** Pass it to every part, so that a logged fault counts as reported. */
  logger: Logger;
  /** Call it with an error that reached the user some other way, as in a response or a stored history. */
  report: (error: unknown) => void;
  /** Set it to a call into the part that owns the hook. */
  reenter: () => unknown;
}

export interface Hook {
  /** As in `public-api.txt`: `'RetryOptions.whenError'`. Text after a space tells apart rows for one hook. */
  name: string;
  /** Whether nobody reads its answer, it must answer at once, or its promise is waited for. */
  kind: 'listener' | 'sync' | 'awaited';
  /** A hook that behaves. Its answer should differ from the default, so that ignoring it shows. */
  good: (...parts: any[]) => unknown;
  /** Answers that mean nothing. Default: a symbol, or none for a listener. `[]` if any answer will do. */
  nonsense?: unknown[];
  /** Why no time limit of Trysail's ends the wait for it. The row then has no "hangs" case. */
  unlimited?: string;
  /**
   * Uses the part once, and returns what a user would see. It asserts what must hold whatever the hook
   * does, such as that the work was not done twice, and it must end when the hook hangs.
   */
  play(stage: Stage): Promise<unknown>;
}

type Conduct = (row: Hook, stage: Stage) => (...parts: unknown[]) => unknown;
/** What a case allows: the result of a good hook, a reported fault, or either. */
type Verdict = 'same' | 'reported' | 'either';

const FAULT = 'the hook is at fault';

const later: Conduct =
  ({ good }) =>
  async (...parts) => {
    await nextTurn();
    return good(...parts);
  };
// As an ORM's query is: neither a native promise nor the result of an async function.
const thenable: Conduct =
  (row, stage) =>
  (...parts) => ({
    // oxlint-disable-next-line unicorn/no-thenable
    then: (resolve: never, reject: never) =>
      (later(row, stage)(...parts) as Promise<unknown>).then(resolve, reject),
  });
const throwing: Conduct = () => () => {
  throw new Error(FAULT);
};
const reentering: Conduct = ({ good, kind }, stage) => {
  let entered = false;
  return (...parts) => {
    if (entered) return good(...parts);
    entered = true;
    const inner = Promise.resolve(stage.reenter()).catch(stage.report);
    return kind === 'awaited' ? inner.then(() => good(...parts)) : good(...parts);
  };
};

function casesOf(row: Hook): [string, Conduct, Verdict][] {
  const waits = row.kind === 'sync' ? 'reported' : 'same';
  const hangs = row.kind === 'listener' ? 'same' : 'reported';
  const cases: [string, Conduct, Verdict][] = [
    ['is async', later, waits],
    ['answers with a thenable', thenable, waits],
    ['throws', throwing, 'reported'],
    ['rejects', () => () => Promise.reject(new Error(FAULT)), 'reported'],
    ['calls back into Trysail', reentering, 'either'],
  ];
  if (!row.unlimited) cases.push(['hangs', () => () => new Promise(() => {}), hangs]);
  for (const answer of row.nonsense ?? (row.kind === 'listener' ? [] : [Symbol('nonsense')])) {
    cases.push([`answers ${inspect(answer)}`, () => () => answer, 'reported']);
  }
  return cases;
}

async function perform(row: Hook, conduct: Conduct) {
  const reports: unknown[] = [];
  const log = (fields: { err?: unknown }, message: string) =>
    void reports.push(fields.err ?? message);
  const stage: Stage = {
    hook: undefined,
    logger: { info() {}, warn: log, error: log },
    report: (error) => void reports.push(error),
    reenter: () => expect.unreachable(`The scenario for ${row.name} must set stage.reenter.`),
  };
  let calls = 0;
  const hook = conduct(row, stage);
  stage.hook = (...parts: unknown[]) => (calls++, hook(...parts));
  let seen: unknown;
  try {
    seen = await row.play(stage);
  } catch (error) {
    if (!(error instanceof UsageError) && messageOf(error) !== FAULT) throw error;
    reports.push(error);
  }
  await nextTurn();
  expect(calls, 'the scenario calls the hook').toBeGreaterThan(0);
  const faults = reports.flatMap(causesOf).map(messageOf);
  expect(faults.join('\n')).not.toContain('must set stage.reenter');
  return { seen, faults };
}

/**
 * Plays each hook as users' code may behave. A hook is obeyed, or its fault is reported: a report
 * counts only if a good hook does not bring it too. Vitest fails the run on an unhandled rejection.
 */
export function describeHooks(rows: readonly Hook[]): void {
  describe.for(rows.map((row) => [row.name, row] as const))('%s', ([, row]) => {
    let usual: ReturnType<typeof perform> | undefined;
    test.for(casesOf(row))('%s', async ([title, conduct, verdict]) => {
      const good = await (usual ??= perform(row, () => row.good));
      const { seen, faults } = await perform(row, conduct);
      const reported = faults.filter((fault) => !good.faults.includes(fault));
      if (title === 'throws') expect(reported.join('\n')).toContain(FAULT);
      else if (verdict === 'reported') expect(reported).not.toEqual([]);
      else if (verdict === 'same' || reported.length === 0) expect(seen).toEqual(good.seen);
    });
  });
}
