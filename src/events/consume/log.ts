import { throttled } from '../../core/logger.js';
import type { Context } from './context.js';
import type { ConsumerSettings } from './options.js';

/** A log that names the group, and that a thousand failing keys cannot flood. */
export function createLog({ logger, clock, stream, group }: ConsumerSettings): Context['log'] {
  const log = throttled(logger, clock);
  return (level, fields, message) => log[level]({ stream: stream.name, group, ...fields }, message);
}
