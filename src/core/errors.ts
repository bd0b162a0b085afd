/** What is known about a failed call: it did not start, it was turned down, or it may have run. */
export type Outcome = 'not-run' | 'refused' | 'unknown';

/** The facts that an error carries beside its message. */
export interface ErrorDetails {
  /** A stable name for the kind of failure, such as `'TIMEOUT'`. */
  code: string;
  outcome: Outcome;
  /** The name of the policy that raised it. */
  policy?: string | undefined;
  /** Milliseconds after which another try may succeed. */
  retryAfter?: number | undefined;
  cause?: unknown;
}

/** The base of every error that Trysail raises. */
export class TrysailError extends Error {
  override name = 'TrysailError';
  /** A stable name for the kind of failure. Match on this, not on the message. */
  readonly code: string;
  /** What is known about the call. It moves toward `'unknown'` if an earlier attempt may have run. */
  outcome: Outcome;
  /** The name of the policy that raised it, if one did. */
  readonly policy: string | undefined;
  /** Milliseconds after which another try may succeed, if known. */
  readonly retryAfter: number | undefined;

  constructor(message: string, details: ErrorDetails) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = details.code;
    this.outcome = details.outcome;
    this.policy = details.policy;
    this.retryAfter = details.retryAfter;
  }
}

/** Throw this to say "the answer is no": it is not retried and does not count against a breaker. */
export class Refusal extends TrysailError {
  override name = 'Refusal';

  /** `code` defaults to `'REFUSED'`. */
  constructor(message: string, details: { code?: string; cause?: unknown } = {}) {
    super(message, { code: details.code ?? 'REFUSED', outcome: 'refused', cause: details.cause });
  }
}

/** An option or argument is wrong. Trying again cannot help: the calling code must change. */
export class UsageError extends TrysailError {
  override name = 'UsageError';

  /** `code` defaults to `'INVALID_OPTION'`. */
  constructor(message: string, details: { code?: string; cause?: unknown } = {}) {
    super(message, {
      code: details.code ?? 'INVALID_OPTION',
      outcome: 'refused',
      cause: details.cause,
    });
  }
}

/** Time ran out: `code` is `'TIMEOUT'` for a limit set here, `'DEADLINE'` for the caller's. */
export class TimeoutError extends TrysailError {
  override name = 'TimeoutError';
}

/** This process turned the call away before it started: an open breaker, a full queue, a rate limit. */
export class RejectedError extends TrysailError {
  override name = 'RejectedError';
}

/** Not where `Error` is frozen. */
const CAN_DROP_STACKS =
  Object.getOwnPropertyDescriptor(Error, 'stackTraceLimit')?.writable === true;

/** Builds an error without a stack: under overload, capturing one costs more than the call it sheds. */
export function stackless<Built extends TrysailError>(
  Kind: new (message: string, details: ErrorDetails) => Built,
  message: string,
  details: ErrorDetails,
): Built {
  if (!CAN_DROP_STACKS) return new Kind(message, details);
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  const error = new Kind(message, details);
  Error.stackTraceLimit = limit;
  return error;
}
