import { UsageError } from './errors.js';
import { show } from './show.js';

const MILLISECONDS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
type Unit = keyof typeof MILLISECONDS;

/** Milliseconds, or a number with a unit: `'200ms'`, `'1.5s'`, `'2m'`, `'1h'`, `'7d'`. */
export type Duration = number | `${number}${Unit}`;

const WRITTEN = /^(\d+(?:\.\d+)?|\.\d+) ?(ms|s|m|h|d)?$/;

/**
 * Reads a duration, as from an environment variable, and returns milliseconds. Text without a unit
 * is milliseconds. Anything else throws a `UsageError` that begins with `label`.
 */
export function parseDuration(value: unknown, label = 'A duration'): number {
  const milliseconds = typeof value === 'string' ? readText(value) : value;
  if (typeof milliseconds === 'number' && milliseconds >= 0) {
    if (milliseconds <= Number.MAX_SAFE_INTEGER) return milliseconds;
  }
  throw new UsageError(
    `${label} must be milliseconds or text such as '200ms', '1.5s', '2m', '1h' or '7d', not ${show(value)}.`,
  );
}

function readText(text: string): number | undefined {
  // A capital M is left out: elsewhere it means months.
  const match = WRITTEN.exec(text.trim().replace(/MS$|[SHD]$/, (unit) => unit.toLowerCase()));
  if (!match) return undefined;
  // Rounding to 15 digits keeps '1.1s' at 1100, where the bare product is 1100.0000000000002.
  return Number((Number(match[1]) * MILLISECONDS[(match[2] ?? 'ms') as Unit]).toPrecision(15));
}

/** Writes milliseconds for a person, to three digits: `'200ms'`, `'1.5s'`, `'2m'`. */
export function formatDuration(milliseconds: number): string {
  const units = ['d', 'h', 'm', 's'] as const;
  const unit = units.find((candidate) => milliseconds >= MILLISECONDS[candidate]) ?? 'ms';
  return `${Number((milliseconds / MILLISECONDS[unit]).toPrecision(3))}${unit}`;
}
