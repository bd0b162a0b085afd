import { type LeaseTimings, leaseTimings } from '../background/lease-store.js';
import type { Duration } from '../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../core/environment.js';
import { UsageError } from '../core/errors.js';
import {
  callback,
  duration,
  integer,
  listOf,
  nested,
  optional,
  orFalse,
  positiveDuration,
  type Rule,
  readOptions,
  type Settings,
  syncCallback,
  withDefault,
} from '../core/options.js';
import { show } from '../core/show.js';
import { databaseRule } from '../database/rule.js';
import type { Database } from '../database/types.js';
import { definitionRule, type SagaDefinition } from './definition.js';
import type { SagaHooks } from './types.js';

/** What `startSagas` takes. */
export interface SagasOptions extends EnvironmentOptions {
  db: Database;
  /** Every saga and version that this instance starts or runs. */
  sagas: readonly SagaDefinition[];
  /** The longest that a dead or frozen worker's sagas wait for another. Default: `'10s'`. */
  lease?: Duration | undefined;
  /** The most sagas running at once; waiting ones do not count. With 0 it only starts and signals them. Default: 256. */
  concurrency?: number | undefined;
  /** How long a finished saga is kept, and its id taken. `false` keeps it for good. Default: `'30d'`. */
  retention?: Duration | false | undefined;
  /** The longest wait between looks for due sagas. An eighth of `lease` if that is less. Default: `'1s'`. */
  pollInterval?: Duration | undefined;
  /** How long `stop` waits for running attempts. A silent database adds up to 3 s. Default: `'10s'`. */
  stopTimeout?: Duration | undefined;
  /** Default: none. */
  hooks?: SagaHooks | undefined;
}

const definitionsRule: Rule<SagaDefinition[]> = (value, label) => {
  const definitions = [
    ...new Set(listOf('sagas made by defineSaga', definitionRule)(value, label)),
  ];
  const seen = new Set<string>();
  for (const { name, version } of definitions) {
    const both = `version ${version} of ${show(name)}`;
    if (seen.has(`${version} ${name}`)) throw new UsageError(`${label} has ${both} twice.`);
    seen.add(`${version} ${name}`);
  }
  return definitions;
};

/** The rule for `SagaHooks`. */
export const hooksRule: Rule<SagaHooks> = nested({
  traceparent: optional(syncCallback<SagaHooks['traceparent']>()),
  aroundStep: optional(callback<SagaHooks['aroundStep']>()),
});

const rules = {
  db: databaseRule,
  sagas: definitionsRule,
  lease: withDefault(positiveDuration, '10s'),
  concurrency: withDefault(integer(0), 256),
  retention: withDefault(orFalse(duration), '30d'),
  pollInterval: withDefault(positiveDuration, '1s'),
  stopTimeout: withDefault(duration, '10s'),
  hooks: hooksRule,
  ...environmentRules,
};

/** `SagasOptions`, checked, with the timings that follow from `lease`. */
export type SagasSettings = Settings<typeof rules> & LeaseTimings;

export function readSagasOptions(options: SagasOptions): SagasSettings {
  const settings = readOptions('startSagas', options, rules);
  return { ...settings, ...leaseTimings(settings) };
}
