import { failureKindOf } from '../admin/failures.js';
import { messageOf } from '../core/thrown.js';
import { printJson, warn } from './output.js';
import { withoutSecrets } from './secrets.js';

/** The process's exit codes. */
export const EXIT = {
  ok: 0,
  fault: 1,
  refused: 1,
  usage: 2,
  unhealthy: 3,
  missing: 4,
  unavailable: 5,
  unconfirmed: 6,
} as const;

/** A failure that the command line itself finds. */
export class CommandError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly exit: keyof typeof EXIT,
  ) {
    super(message);
  }
}

/** Prints a failure, with no stack and no secret, and returns the exit code for it. */
export function reportFailure(error: unknown, asJson: boolean): number {
  const message = withoutSecrets(messageOf(error));
  const code = (error as { code?: unknown } | undefined)?.code ?? 'FAILED';
  if (asJson) printJson({ error: { code, message } });
  warn(`error: ${message}`);
  return EXIT[error instanceof CommandError ? error.exit : failureKindOf(error)];
}
