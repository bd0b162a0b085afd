import type { RunOptions } from './call.js';
import { UsageError } from './errors.js';
import {
  callback,
  flag,
  oneOf,
  positiveDuration,
  type Rule,
  refuseUnknown,
  rule,
  text,
} from './options.js';
import { show } from './show.js';

const anyText = rule<string>('text', (value) => typeof value === 'string');

const rules: Record<keyof RunOptions, Rule<unknown>> = {
  signal: rule('an AbortSignal', (value) => typeof (value as AbortSignal)?.aborted === 'boolean'),
  idempotent: flag,
  idempotencyKey: text,
  verify: callback(),
  verifyTimeout: positiveDuration,
  classify: callback(),
  cacheKey: anyText,
  partition: anyText,
  priority: oneOf('low', 'normal', 'high'),
};

/** Throws on a bad or unknown option. It visits only those given, as it runs on every call. */
export function checkRunOptions(options: RunOptions): void {
  if (typeof options !== 'object' || options === null) {
    throw new UsageError(`run takes an object of options, not ${show(options)}.`);
  }
  for (const name in options) {
    const check = rules[name as keyof RunOptions];
    if (check === undefined) refuseUnknown('run', options, rules);
    const value = options[name as keyof RunOptions];
    if (value !== undefined) check(value, name);
  }
}
