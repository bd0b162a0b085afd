import { hash, randomBytes } from 'node:crypto';

/** Who is calling: a user, a tenant or an API token. */
export type CallerScope = string | number | bigint;

const PROCESS = randomBytes(12).toString('base64url');
let runs = 0;

/** A SHA-256 digest that is safe in keys, SQL and logs. */
export function digest(data: string | Uint8Array): string {
  return hash('sha256', data, 'base64url');
}

/** Callers come back, and a look-up costs a twentieth of a digest. */
const recentScopes = new Map<string, string>();
const MOST_SCOPES = 4096;
const LONGEST_SCOPE = 128;

function digestOfScope(scope: string): string {
  if (scope.length > LONGEST_SCOPE) return digest(scope);
  let known = recentScopes.get(scope);
  if (known === undefined) {
    if (recentScopes.size >= MOST_SCOPES) recentScopes.clear();
    recentScopes.set(scope, (known = digest(scope)));
  }
  return known;
}

/** The id of a caller's key. The scope is digested, as it may be long or be a credential. */
export function keyId(scope: CallerScope, key: string): string {
  return `${digestOfScope(String(scope))}:${key}`;
}

/** The id under which a request with no key is remembered. No key can have it. */
export function submissionId(scope: CallerScope, fingerprint: string): string {
  return `${digestOfScope(String(scope))}=${fingerprint}`;
}

/** The key in an id, or `undefined` for a request that had none. */
export function keyIn(id: string): string | undefined {
  return /^[\w-]+:(.*)$/.exec(id)?.[1];
}

/** A token that no other run has, in any process. */
export function newToken(): string {
  return `${PROCESS}${runs++}`;
}
