import type { Context } from './context.js';
import type { ConsumerSettings } from './options.js';

const WINDOW = 10_000;
const LINES_PER_WINDOW = 10;

/** A log that a thousand failing keys cannot flood. The next line says how many were left out. */
export function createLog({ logger, clock, stream, group }: ConsumerSettings): Context['log'] {
  const windows = new Map<string, { endsAt: number; lines: number }>();
  return (level, fields, message) => {
    const now = clock.now();
    let window = windows.get(message);
    let leftOut = 0;
    if (!window || window.endsAt <= now) {
      leftOut = (window?.lines ?? 0) - LINES_PER_WINDOW;
      windows.set(message, (window = { endsAt: now + WINDOW, lines: 0 }));
    }
    if (++window.lines > LINES_PER_WINDOW) return;
    const all = { stream: stream.name, group, ...fields, ...(leftOut > 0 && { leftOut }) };
    logger[level](all, message);
  };
}
