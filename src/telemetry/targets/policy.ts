import type { Attributes } from '@opentelemetry/api';
import { ConfiguredPolicy } from '../../core/configured-policy.js';
import type { Emits } from '../../core/emitter.js';
import type { AnyPolicy } from '../../core/policy.js';
import type { CircuitBreakerEvents } from '../../policies/circuit-breaker/options.js';
import type { FallbackEvents } from '../../policies/fallback/fallback.js';
import type { HedgeEvents } from '../../policies/hedge/hedge.js';
import { watchMembers } from '../../policies/partitioned/watch-members.js';
import type { RetryEvents } from '../../policies/retry/options.js';
import type { TimeoutEvents } from '../../policies/timeout/timeout.js';
import type { Stop, Telemetry } from '../telemetry.js';
import { CallObserver } from './call-observer.js';
import { readPolicy } from './policy-readings.js';

type Events = RetryEvents & CircuitBreakerEvents & FallbackEvents & HedgeEvents & TimeoutEvents;

/** Observes the calls made on a policy, and reads each policy inside it. */
export function instrumentPolicy(policy: AnyPolicy, telemetry: Telemetry): Stop[] {
  const { meters } = telemetry;
  const observe = (): Stop[] => {
    const attributes = describe(policy, telemetry);
    const name = String(attributes['trysail.policy.name']);
    return [policy.observe(new CallObserver(telemetry, name, attributes))];
  };
  return [
    meters.once('calls', policy, observe),
    watchMembers(policy, (member) =>
      meters.once('member', member, () => watchMember(member, telemetry)),
    ),
  ];
}

/** A partition is never a label: its policies are added up under their names. */
function describe({ name, kind }: AnyPolicy, { labels }: Telemetry): Attributes {
  // Each kind has its own allowance, as one standard pipeline takes five names.
  return { 'trysail.policy.name': labels.bound(kind, name), 'trysail.policy.kind': kind };
}

function watchMember(member: AnyPolicy, telemetry: Telemetry): Stop[] {
  const attributes = describe(member, telemetry);
  const stop = telemetry.watch(attributes, (report) => readPolicy(member.stats(), report));
  if (!(member instanceof ConfiguredPolicy)) return [stop];
  const cause = (error: unknown): Attributes =>
    error === undefined ? {} : { 'error.type': telemetry.labels.errorType(error) };
  const notes = telemetry.annotate(member as Emits<Events>, attributes, {
    retried: ({ attempt, delay, error }) => ({
      'trysail.attempt': attempt,
      'trysail.delay': delay / 1000,
      ...cause(error),
    }),
    gaveUp: ({ reason }) => ({ 'trysail.reason': reason }),
    hedged: ({ attempt }) => ({ 'trysail.attempt': attempt }),
    fellBack: ({ error }) => cause(error),
    stateChanged: ({ to }) => ({ 'trysail.state': to }),
    timedOut: () => ({}),
    rejected: () => ({}),
  });
  return [stop, ...notes];
}
