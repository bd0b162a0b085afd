import { attemptRules } from '../../background/attempts.js';
import { type LeaseTimings, leaseTimings } from '../../background/lease-store.js';
import { environmentRules } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import {
  callback,
  duration,
  flag,
  integer,
  nested,
  optional,
  orFalse,
  positiveDuration,
  type Rule,
  readOptions,
  type Settings,
  withDefault,
} from '../../core/options.js';
import { databaseRule } from '../../database/rule.js';
import { backgroundOf } from '../../database/shares.js';
import { definitionRule } from '../definition.js';
import { schedulesRule } from '../schedules/options.js';
import { LONGEST_WAIT } from '../store/endings.js';
import type { RunHandler, TransactionHandler, WorkerHooks } from './types.js';

/** The rule for `WorkerHooks`. */
export const hooksRule: Rule<WorkerHooks> = nested({
  aroundJob: optional(callback<WorkerHooks['aroundJob']>()),
});

/** A span that the database can add to a time. */
const spanRule: Rule<number> = (value, label) =>
  Math.min(positiveDuration(value, label), LONGEST_WAIT);

const limitRule = nested({
  running: optional(integer(1)),
  rate: optional(nested({ limit: integer(1), per: spanRule })),
});

const rules = {
  db: databaseRule,
  job: definitionRule,
  transaction: optional(callback<TransactionHandler<unknown>['transaction']>()),
  run: optional(callback<RunHandler<unknown>['run']>()),
  idempotent: optional(flag),
  verify: optional(callback<NonNullable<RunHandler<unknown>['verify']>>()),
  concurrency: withDefault(integer(1), 20),
  limit: limitRule,
  limitPerKey: limitRule,
  schedules: schedulesRule,
  ...attemptRules,
  lease: withDefault(spanRule, '10s'),
  retention: withDefault(orFalse(duration), '7d'),
  failedRetention: withDefault(orFalse(duration), '30d'),
  pollInterval: withDefault(positiveDuration, '1s'),
  stopTimeout: withDefault(duration, '10s'),
  hooks: hooksRule,
  ...environmentRules,
};

/** `WorkerOptions`, checked, with the timings that follow from `lease`. */
export type WorkerSettings = Settings<typeof rules> & LeaseTimings & { readonly name: string };

export function readWorkerOptions(options: unknown): WorkerSettings {
  const settings = readOptions('startWorker', options, rules);
  const fault = faultInHandler(settings);
  if (fault) throw new UsageError(`startWorker ${fault}`);
  // A job that could only wait for a connection is better left for another worker.
  const most = settings.transaction ? backgroundOf(settings.db).stats().maxConnections : Infinity;
  return {
    ...settings,
    ...leaseTimings(settings),
    name: settings.job.name,
    concurrency: Math.min(settings.concurrency, most),
    retryFor: Math.min(settings.retryFor, LONGEST_WAIT),
  };
}

function faultInHandler({
  transaction,
  run,
  idempotent,
  verify,
}: Settings<typeof rules>): string | undefined {
  if (!transaction === !run)
    return 'needs one handler: transaction, for work in its database, or run, for any other.';
  if (transaction && idempotent !== undefined)
    return 'takes idempotent only with run: a transaction commits exactly once.';
  if (run && idempotent === undefined) {
    return 'needs idempotent with run: true if running a job twice is harmless, and otherwise false.';
  }
  if (verify && idempotent !== false)
    return 'takes verify only with idempotent: false. Any other job is simply run again.';
  return undefined;
}
