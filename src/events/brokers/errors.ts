import { TrysailError } from '../../core/errors.js';

/**
 * A broker failed. `code` is `'BROKER_UNAVAILABLE'`, `'BROKER_CLOSED'`, or `'MESSAGE_REFUSED'` when
 * one message is to blame.
 */
export class BrokerError extends TrysailError {
  override name = 'BrokerError';
}

/** The error for a message that the broker will never take as things stand. */
export function messageRefused(reason: string, cause?: unknown): BrokerError {
  // The rest of its batch may have been stored, so the outcome of the call is not known.
  const details = { code: 'MESSAGE_REFUSED', outcome: 'unknown', cause } as const;
  return new BrokerError(`The broker refused a message: ${reason}.`, details);
}

export function isMessageRefusal(error: unknown): boolean {
  return (error as { code?: unknown } | undefined)?.code === 'MESSAGE_REFUSED';
}

/** The error for a broker that could not be reached, or did not do as it was asked. */
export function unavailable(message: string, cause?: unknown): BrokerError {
  return new BrokerError(message, { code: 'BROKER_UNAVAILABLE', outcome: 'unknown', cause });
}
