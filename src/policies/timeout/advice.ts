import type { Duration } from '../../core/duration.js';
import { UsageError } from '../../core/errors.js';
import { between, positiveDuration, readOptions, withDefault } from '../../core/options.js';
import { type AnyPolicy, Policy } from '../../core/policy.js';
import { show } from '../../core/show.js';
import { watchMembers } from '../partitioned/watch-members.js';
import { Observations, type TimeoutAdvice } from './observations.js';
import { Timeout } from './timeout.js';

export type { TimeoutAdvice };

export interface TimeoutAdvisorOptions {
  /** The share of calls that a timeout may cut, from 0.0001 to 0.5. Default: 0.001. */
  tolerance?: number | undefined;
  /** What the latency at that share is multiplied by, to leave room for a bad day. Default: 1.5. */
  headroom?: number | undefined;
  /** Nothing shorter is suggested, as a pause of the process can take that long. Default: `'50ms'`. */
  shortest?: Duration | undefined;
}

/** Watches timeouts. Made by `timeoutAdvisor`. */
export interface TimeoutAdvisor {
  /** One entry for each name and duration. Partitions that share both are taken together. */
  report(): TimeoutAdvice[];
  stop(): void;
}

/** A policy, something that has one (such as an HTTP client), or a list of these. */
export type AdviceTarget = AnyPolicy | { readonly policy: AnyPolicy } | readonly AdviceTarget[];

const rules = {
  tolerance: withDefault(between(0.0001, 0.5), 0.001),
  headroom: withDefault(between(1, 100), 1.5),
  shortest: withDefault(positiveDuration, '50ms'),
};

/** Watches the timeouts in `target` from now on, to tell what each cuts and what it should be. */
export function timeoutAdvisor(
  target: AdviceTarget,
  options?: TimeoutAdvisorOptions,
): TimeoutAdvisor {
  const settings = readOptions('timeoutAdvisor', options, rules);
  const watched = new Map<Timeout, { visits: number; stops: (() => void)[] }>();
  const records = new Map<string, Observations>();
  const keyOf = ({ name, settings: { duration } }: Timeout): string => `${duration} ${name}`;
  // What one duration hid says nothing of another, so a change starts a new record.
  const recordOf = (policy: Timeout): Observations => {
    const known = records.get(keyOf(policy));
    if (known) return known;
    const current = new Set([...watched.keys()].map(keyOf));
    for (const key of records.keys()) if (!current.has(key)) records.delete(key);
    const record = new Observations(policy.name, policy.settings.duration, settings);
    records.set(keyOf(policy), record);
    return record;
  };
  const listen = (policy: Timeout): (() => void)[] => [
    policy.on('finished', (call) => recordOf(policy).finished(call)),
    policy.on('abandoned', ({ elapsed }) => recordOf(policy).abandoned(elapsed)),
  ];
  const visit = (member: AnyPolicy): (() => void) | undefined => {
    if (!(member instanceof Timeout)) return undefined;
    const watch = watched.get(member) ?? { visits: 0, stops: listen(member) };
    watched.set(member, watch);
    watch.visits++;
    return () => {
      if (--watch.visits > 0) return;
      for (const stop of watch.stops) stop();
      watched.delete(member);
    };
  };
  const stops = policiesOf(target).map((policy) => watchMembers(policy, visit));
  let last: TimeoutAdvice[] | undefined;
  const report = (): TimeoutAdvice[] =>
    last ?? [...new Set([...watched.keys()].map(recordOf))].map((record) => record.advise());
  return {
    report,
    stop() {
      last = report();
      for (const stop of stops) stop();
    },
  };
}

function policiesOf(target: unknown): AnyPolicy[] {
  if (Array.isArray(target)) return target.flatMap(policiesOf);
  const policy = target instanceof Policy ? target : (target as { policy?: unknown })?.policy;
  if (policy instanceof Policy) return [policy];
  throw new UsageError(
    `timeoutAdvisor takes a policy, an HTTP client or a list of them, not ${show(target)}.`,
  );
}
