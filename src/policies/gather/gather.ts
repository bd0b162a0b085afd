import type { Action } from '../../core/call.js';
import type { Duration } from '../../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import {
  abortSignal,
  callback,
  optional,
  positiveDuration,
  readOptions,
} from '../../core/options.js';
import { show } from '../../core/show.js';
import { timeout } from '../timeout/timeout.js';

export interface GatherOptions extends EnvironmentOptions {
  /** How long to wait for them all. Those still running are then aborted, and count as failures. */
  timeout: Duration;
  /** Aborts them all, and makes `gather` reject with its reason. */
  signal?: AbortSignal | undefined;
}

/** Each name is in exactly one of the two. `outcomeOf` works on the failures. */
export interface Gathered<Actions extends Record<string, Action<unknown>>> {
  values: { [Name in keyof Actions]?: Awaited<ReturnType<Actions[Name]>> };
  failures: { [Name in keyof Actions]?: unknown };
}

const rules = { timeout: positiveDuration, signal: optional(abortSignal), ...environmentRules };

/** Asks several providers at once, and returns what came back in time and what failed, by name. */
export async function gather<Actions extends Record<string, Action<unknown>>>(
  actions: Actions,
  options: GatherOptions,
): Promise<Gathered<Actions>> {
  const { timeout: limit, signal, clock, logger } = readOptions('gather', options, rules);
  if (typeof actions !== 'object' || actions === null) {
    throw new UsageError(`gather takes an object of actions by name, not ${show(actions)}.`);
  }
  const named = Object.entries(actions);
  for (const [name, action] of named) {
    if (typeof action !== 'function') callback()(action, `gather: ${show(name)}`);
  }

  const policy = timeout(limit, { name: 'gather', clock, logger });
  const results = await Promise.all(named.map(([, action]) => policy.settle(action, { signal })));
  signal?.throwIfAborted();
  const values: [unknown, unknown][] = [];
  const failures: typeof values = [];
  for (const [index, result] of results.entries()) {
    if (result.ok) values.push([named[index]?.[0], result.value]);
    else failures.push([named[index]?.[0], result.error]);
  }
  return { values: Object.fromEntries(values), failures: Object.fromEntries(failures) };
}
