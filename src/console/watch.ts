import { randomUUID } from 'node:crypto';
import type { Clock, Timer } from '../core/clock.js';
import { type Rule, rule } from '../core/options.js';
import { type AnyPolicy, Policy } from '../core/policy.js';
import { Monitor } from './monitor.js';
import type { PolicyView } from './protocol.js';

/** A policy, or something that runs under one, such as an HTTP client. */
export type Watchable = AnyPolicy | { readonly policy: AnyPolicy };

/** The policies of one process. */
export interface PolicyFeed {
  /** Tells this process from others behind one address, and from itself before a restart. */
  source: string;
  policies: PolicyView[];
}

const EVERY = 1000;

const recordRule = rule<Record<string, unknown>>(
  'an object of policies or HTTP clients, by the names to show',
  (value) =>
    typeof value === 'object' &&
    value !== null &&
    !Array.isArray(value) &&
    !(value instanceof Policy),
);
const policyRule = rule<AnyPolicy>(
  'a policy or an HTTP client',
  (value) => value instanceof Policy,
);

export const policiesRule: Rule<[string, AnyPolicy][]> = (value, label) =>
  Object.entries(recordRule(value, label)).map(([name, given]) => [
    name,
    policyRule(
      given instanceof Policy ? given : ((given as { policy?: unknown } | null)?.policy ?? given),
      `${label}.${name}`,
    ),
  ]);

/** Samples policies every second, on a timer that does not keep the process alive. */
export function watchPolicies(
  policies: [string, AnyPolicy][],
  clock: Clock,
): { read(after: number, source: unknown): PolicyFeed; stop(): void } {
  const monitors = policies.map(([name, policy]) => new Monitor(name, policy));
  const self = randomUUID();
  let timer: Timer | undefined;

  function schedule(): void {
    const startedAt = clock.now();
    timer = clock.setTimer(() => {
      const [time, seconds] = [clock.wallTime(), (clock.now() - startedAt) / 1000];
      for (const monitor of monitors) monitor.sample(time, seconds);
      schedule();
    }, EVERY);
    timer.unref();
  }
  if (monitors.length > 0) schedule();

  return {
    read: (after, source) => ({
      source: self,
      policies: monitors.map((monitor) => monitor.view(source === self ? after : 0)),
    }),
    stop() {
      timer?.cancel();
      for (const monitor of monitors) monitor.stop();
    },
  };
}
