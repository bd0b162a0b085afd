import { Refusal } from '../core/errors.js';
import { isFromClient } from '../core/foreign-errors.js';
import { causesOf, fieldOf, isInstance, textOf } from '../core/thrown.js';
import type { Captured } from './middleware.js';

/** What went wrong while a request was handled. It is a record, as even `undefined` can be thrown. */
export interface Failure {
  /** The first thing thrown. */
  readonly error: unknown;
  /** Set by an adapter that has seen the framework's validation throw it. */
  readonly invalid?: boolean;
  /** The error that the framework's own handler answers for, if the application's did not. */
  unhandled?: unknown;
}

/** How body-parser and raw-body name a body that they could not read. */
const UNREADABLE_BODY = /^(entity|charset|encoding|parameters|querystring|request)\./;

/** Where a response came from. */
export function originOf(failure: Failure | undefined): Captured['origin'] {
  if (!failure) return 'handler';
  if (failure.invalid || isInvalidRequest(failure.error)) return 'validation';
  // A framework's exception that wraps a client's error only passes that service's answer on.
  const { error } = failure;
  const isPassedOn = !isInstance(error, Refusal) && causesOf(error).some(isFromClient);
  return isLocal(error) && !isPassedOn ? 'local-error' : 'error';
}

/**
 * Whether an error was made here, to be answered with. A `status` alone shows nothing: an SDK's
 * error has that of another service's answer.
 */
function isLocal(error: unknown): boolean {
  return (
    isInstance(error, Refusal) ||
    isHttpError(error) ||
    isFastifyError(error) ||
    fieldOf(error, 'isBoom') === true ||
    // Hono's HTTPException, and Nest's HttpException.
    typeof fieldOf(error, 'getResponse') === 'function'
  );
}

/** Whether Express's parsers, or Fastify's parsers and schemas, kept the request from its handler. */
function isInvalidRequest(error: unknown): boolean {
  if (isHttpError(error)) return UNREADABLE_BODY.test(textOf(error, 'type') ?? '');
  const code = textOf(error, 'code');
  if (code === 'FST_ERR_VALIDATION') return textOf(error, 'validationContext') !== undefined;
  return isFastifyError(error) && code?.startsWith('FST_ERR_CTP_') === true;
}

/** The test that http-errors itself makes, so that an error from any copy of it passes. */
function isHttpError(error: unknown): boolean {
  const status = fieldOf(error, 'statusCode');
  return (
    typeof fieldOf(error, 'expose') === 'boolean' &&
    typeof status === 'number' &&
    status === fieldOf(error, 'status')
  );
}

function isFastifyError(error: unknown): boolean {
  return textOf(error, 'name') === 'FastifyError';
}
