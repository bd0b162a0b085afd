import { UsageError } from '../core/errors.js';
import { readOptions } from '../core/options.js';
import { Policy } from '../core/policy.js';
import { show } from '../core/show.js';
import { type InstrumentOptions, rules } from './options.js';
import { instrumentConsumer } from './targets/consumer.js';
import { instrumentDatabase, instrumentTwoPhase } from './targets/database.js';
import { instrumentClient } from './targets/http-client.js';
import { instrumentJob, instrumentWorker } from './targets/jobs.js';
import {
  instrumentDeadline,
  instrumentIdempotency,
  instrumentRateLimit,
  instrumentShed,
  instrumentShutdown,
} from './targets/middleware.js';
import { instrumentPolicy } from './targets/policy.js';
import { instrumentBroker, instrumentRelay, instrumentStream } from './targets/producer.js';
import { instrumentSagas } from './targets/sagas.js';
import { type Stop, Telemetry } from './telemetry.js';

/**
 * A policy, HTTP client, middleware, database, stream, broker, relay, consumer, replica, saga worker,
 * job, job worker or two-phase coordinator; or a list or an object of them, such as `httpClients` makes.
 */
export type Target =
  | { stats(): object }
  | { readonly name: string; readonly types: object }
  | { readonly kind: 'job' }
  | readonly Target[]
  | { readonly [name: string]: Target | (() => unknown) };

/** What `instrument` has attached. */
export interface Instrumentation {
  /** Takes it all off again. Counters keep their totals, and gauges fall to zero. */
  stop(): void;
}

type Attach = (target: never, telemetry: Telemetry, name?: string) => Stop[];

/** The targets that say what they are. */
const BY_KIND = new Map<unknown, Attach>([
  ['job', instrumentJob],
  ['worker', instrumentWorker],
]);

/** Each other kind of target, by stats that it alone has together. */
const KINDS: [stats: string[], attach: Attach][] = [
  [['origin', 'policy'], instrumentClient],
  [['stream', 'group'], instrumentConsumer],
  [['active', 'headsAnnounced'], instrumentRelay],
  [['system', 'connected'], instrumentBroker],
  [['compensated', 'concurrency'], instrumentSagas],
  [['engine', 'maxConnections'], instrumentDatabase],
  [['committed', 'inDoubt'], instrumentTwoPhase],
  [['replayed', 'fenced'], instrumentIdempotency],
  [['allowed', 'unavailable'], instrumentRateLimit],
  [['admitted', 'limit'], instrumentShed],
  [['expired', 'retriesSpent'], instrumentDeadline],
  [['state', 'connections', 'requests'], instrumentShutdown],
];

const DEEPEST = 4;

/**
 * Reports OpenTelemetry metrics and spans for `target` from now on. Something that is given twice,
 * or is shared between targets, is counted once, with the options that it was first given.
 */
export function instrument(target: Target, options?: InstrumentOptions): Instrumentation {
  const settings = readOptions('instrument', options, rules);
  // Everything is recognised first, so that a bad target leaves nothing half attached.
  const found = recognise(target, undefined, 0);
  const telemetry = new Telemetry(settings);
  const stops = found.map(({ object, attach, name }) =>
    telemetry.meters.once('target', object, () => attach(object as never, telemetry, name)),
  );
  return {
    stop() {
      for (const stop of stops.splice(0)) stop();
    },
  };
}

interface Found {
  object: object;
  attach: Attach;
  /** Its key in an object of targets. */
  name: string | undefined;
}

function recognise(target: unknown, name: string | undefined, depth: number): Found[] {
  const attach = Object(target) === target ? kindOf(target as object) : undefined;
  if (attach) return [{ object: target as object, attach, name }];
  if (depth < DEEPEST && Array.isArray(target)) {
    return target.flatMap((each) => recognise(each, undefined, depth + 1));
  }
  if (depth < DEEPEST && (target as object | undefined)?.constructor === Object) {
    return Object.entries(target as object).flatMap(([key, each]) =>
      recognise(each, key, depth + 1),
    );
  }
  const given = target instanceof Promise ? 'a promise: await it first' : show(target);
  throw new UsageError(
    `instrument takes a policy, HTTP client, middleware, database, stream, broker, relay, consumer, replica, saga worker, job, job worker or coordinator, or a list or object of them, but ${name ? show(name) : 'it'} is ${given}.`,
  );
}

function kindOf(target: {
  kind?: unknown;
  stats?: unknown;
  publishMany?: unknown;
}): Attach | undefined {
  if (target instanceof Policy) return instrumentPolicy;
  if (BY_KIND.has(target.kind)) return BY_KIND.get(target.kind);
  if (typeof target.publishMany === 'function') return instrumentStream;
  if (typeof target.stats !== 'function') return undefined;
  const stats: object = Object(target.stats());
  return KINDS.find(([names]) => names.every((name) => name in stats))?.[1];
}
