import { appendFileSync } from 'node:fs';
import { describe, it } from 'vitest';
import { findProgram, isCi, type Program, programPath } from './programs.js';

/** A suite that needs programs. Where one is missing it is left out and named, or under CI it fails. */
export function describeWith(
  needs: Program | readonly Program[],
  title: string,
  suite: () => void,
): void {
  const missing = [needs].flat().filter((program) => !findProgram(program));
  if (missing.length === 0) return void describe(title, suite);
  const reason = `needs ${missing.join(' and ')}`;
  const record = process.env.TRYSAIL_LEFT_OUT;
  if (record && !isCi()) appendFileSync(record, `${title} (${reason})\n`);
  describe(title, () => {
    it.skipIf(!isCi())(reason, () => missing.forEach(programPath));
  });
}
