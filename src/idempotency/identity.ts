import { hash, randomBytes } from 'node:crypto';

/** Who is calling: a user, a tenant or an API token. */
export type CallerScope = string | number | bigint;

const PROCESS = randomBytes(12).toString('base64url');
let runs = 0;

/** A SHA-256 digest that is safe in keys, SQL and logs. */
export function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}

/** The id of a caller's key. The scope is digested, as it may be long or be a credential. */
export function keyId(scope: CallerScope, key: string): string {
  return `${digest(String(scope))}:${key}`;
}

/** The id under which a request with no key is remembered. No key can have it. */
export function submissionId(scope: CallerScope, fingerprint: string): string {
  return `${digest(String(scope))}=${fingerprint}`;
}

/** The key in an id, or `undefined` for a request that had none. */
export function keyIn(id: string): string | undefined {
  return /^[\w-]+:(.*)$/.exec(id)?.[1];
}

/** A token that no other run has, in any process. */
export function newToken(): string {
  return PROCESS + (runs++).toString(36);
}
