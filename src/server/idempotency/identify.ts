import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { messageOf } from '../../core/thrown.js';
import type { CallerScope } from '../../idempotency/identity.js';
import { type KeyReading, writeIdempotencyKey } from '../../wire/headers.js';

/** Checks what `scope` answers. An object would turn into the same text for every caller, and so share their responses. */
export function readScope(scope: unknown): CallerScope | undefined {
  if (isNothing(scope)) return undefined;
  if (isName(scope)) return scope;
  if (Array.isArray(scope) && scope.every((part) => typeof part === 'string'))
    return JSON.stringify(scope);
  throw new UsageError(
    `idempotency: scope must return text or a number that names the caller, not ${show(scope)}.`,
  );
}

/** Checks what `key` answers. It must fit a header too, as the handler may pass it on. */
export function readKey(answer: unknown): KeyReading | undefined {
  if (isNothing(answer)) return undefined;
  if (!isName(answer))
    throw new UsageError(`idempotency: key must return text or a number, not ${show(answer)}.`);
  // Two such ids in a JSON body are rounded to one number, and the second would pass for a retry.
  if (typeof answer === 'number' && !Number.isSafeInteger(answer))
    return { problem: 'An idempotency key that is a number must be whole, and below 2^53.' };
  const key = String(answer);
  try {
    writeIdempotencyKey(key);
    return { key };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

function isNothing(value: unknown): boolean {
  return value == null || value === '' || Number.isNaN(value);
}

function isName(value: unknown): value is CallerScope {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
}
