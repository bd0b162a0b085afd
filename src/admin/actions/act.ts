import { Refusal, UsageError } from '../../core/errors.js';
import { notify } from '../../core/guard.js';
import type { Logger } from '../../core/logger.js';
import {
  callback,
  flag,
  integer,
  oneOf,
  optional,
  readOptions,
  rule,
  withDefault,
} from '../../core/options.js';
import { messageOf } from '../../core/thrown.js';
import type { Database } from '../../database/types.js';
import { beginRecord, endRecord, pruneRecords } from '../history.js';
import { counted } from '../wording.js';
import { ACTIONS, type ActionName } from './catalogue.js';
import { eventActions } from './events.js';
import { historyActions } from './history.js';
import { jobActions } from './jobs.js';
import { sagaActions } from './sagas.js';
import type { ActionContext, Effect } from './types.js';

/** Who acts, why, and how. */
export interface ActOptions {
  /** Who is acting, for the record. Default: `'unknown'`. */
  actor?: string | undefined;
  /** Up to 500 characters. An action that cannot be taken back needs one. */
  reason?: string | undefined;
  /** Counts what it would change. Nothing is changed or recorded. Default: false. */
  dryRun?: boolean | undefined;
  /** Refuses to start if more than this many match, such as the count that a person confirmed. Default: no limit. */
  atMost?: number | undefined;
  /** Told after each step of a bulk action. */
  onProgress?: ((progress: { changed: number; total: number }) => unknown) | undefined;
}

/** What came of an action. */
export interface ActionReport extends Effect {
  action: ActionName;
  dryRun: boolean;
  /** Its id in the history. A dry run has none. */
  record: string | undefined;
}

/** What actions work on. */
export interface Workplace {
  db: Database;
  producer: Database;
  logger: Logger;
}

const performers = { ...eventActions, ...sagaActions, ...jobActions, ...historyActions };
const nameRule = oneOf(...(Object.keys(ACTIONS) as ActionName[]));

const remark = rule<string>(
  'text of 1 to 500 characters, with no NUL',
  (value) =>
    typeof value === 'string' &&
    value.trim() !== '' &&
    value.length <= 500 &&
    !value.includes('\0'),
);
// A `dryRun` put here by mistake must not be overridden, and so run for real.
const targetRule = rule<object>(
  'an object that names what to act on, with options such as dryRun given apart',
  (value) => typeof value === 'object' && value !== null && !('dryRun' in value),
);
/** The rules that a migration shares with the other actions. */
export const commonRules = {
  actor: withDefault(remark, 'unknown'),
  reason: optional(remark),
  dryRun: withDefault(flag, false),
};
const rules = {
  ...commonRules,
  atMost: optional(integer(0)),
  onProgress: optional(callback<NonNullable<ActOptions['onProgress']>>()),
};

/** Checks and counts an action, records it, and only then does it. */
export async function act(
  place: Workplace,
  name: unknown,
  given: unknown,
  options?: ActOptions,
): Promise<ActionReport> {
  const action = nameRule(name, 'The action');
  const target = targetRule(given, `${action}: the target`);
  const {
    actor,
    reason,
    dryRun,
    atMost = Infinity,
    onProgress,
  } = readOptions(action, options, rules);
  const { final, noun } = ACTIONS[action];
  if (final && !dryRun && reason === undefined) {
    throw new UsageError(`${action} cannot be taken back, so it needs a reason.`, {
      code: 'REASON_REQUIRED',
    });
  }
  const perform = performers[action] as (target: object, context: ActionContext) => Promise<Effect>;
  const context = { ...place, reason, onProgress() {} };

  const plan = await perform(target, { ...context, dryRun: true });
  if (dryRun) return { action, dryRun, record: undefined, ...plan };
  if (plan.matched > atMost) {
    const message = `This now matches ${counted(plan.matched, noun)}, not ${atMost}. Nothing was changed: look again.`;
    throw new Refusal(message, { code: 'MORE_THAN_CONFIRMED' });
  }
  const { record, ...effect } = await recorded(place, { action, target, actor, reason }, (note) =>
    perform(target, {
      ...context,
      dryRun,
      onProgress(changed) {
        note(changed);
        notify(place.logger, 'onProgress', () => onProgress?.({ changed, total: plan.matched }));
      },
    }),
  );
  return { action, dryRun, record, ...effect };
}

/** Runs `work` between the two halves of its record. `note` keeps count, in case it fails part-way. */
export async function recorded<Result extends { changed: number }>(
  { db, logger }: Workplace,
  entry: Parameters<typeof beginRecord>[1],
  work: (note: (changed: number) => void) => Promise<Result>,
): Promise<Result & { record: string }> {
  const record = await beginRecord(db, entry);
  // The work's own result matters more than this, and the record then reads "unfinished".
  const end = (changed: number, error?: string): Promise<void> =>
    endRecord(db, record, changed, error).catch((err) =>
      logger.error({ err, record }, "Could not record an action's end."),
    );
  let known = 0;
  try {
    const result = await work((changed) => {
      known = changed;
    });
    await end(result.changed);
    // Only an action adds a record, so pruning here bounds the table with no timer.
    await pruneRecords(db).catch((err) =>
      logger.warn({ err }, 'Could not prune old records of actions.'),
    );
    return { ...result, record };
  } catch (error) {
    await end(known, messageOf(error));
    throw error;
  }
}
