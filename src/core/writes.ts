import { neverConnected } from './foreign/net.js';
import { answerIn, reportOf } from './foreign-errors.js';
import { causesOf } from './thrown.js';

const doubtful = new WeakSet<object>();

/** Records that this error ended a write which may have run. */
export function noteDoubtfulWrite(error: unknown): void {
  if (Object(error) === error) doubtful.add(error as object);
}

/**
 * Whether an error, or one that it wraps, ended a write which may have run: ours, or a known client's.
 * A client's error only suggests a write, which the word that the call is `idempotent` outweighs.
 */
export function showsDoubtfulWrite(error: unknown, idempotent = false): boolean {
  return causesOf(error).some(
    (link) => doubtful.has(link as object) || (!idempotent && isForeignWriteInDoubt(link)),
  );
}

function isForeignWriteInDoubt(error: unknown): boolean {
  const report = reportOf(error);
  if (!report?.isWrite) return false;
  const answer = answerIn(error);
  if (answer) return answer.outcome === 'unknown';
  return report.earlier !== 'none' || !causesOf(report.cause ?? error).some(neverConnected);
}
