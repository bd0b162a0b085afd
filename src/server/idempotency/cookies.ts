import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import type { StoredResponse } from '../../idempotency/store.js';
import type { Exchange } from '../middleware.js';

// A cookie is often a session, and a scope can be wider than one person. So cookies are stored under
// a key made of the request's credentials. A client that lost the reply still has just those. Another
// member of its tenant has not, nor has a client whose cookies have changed since.
const CREDENTIALS = ['authorization', 'cookie', 'x-api-key'];
const SEALED = 'trysail-sealed-cookies';
const CIPHER = 'aes-256-gcm';

function keyOf(exchange: Exchange): Buffer {
  const credentials = CREDENTIALS.map((name) => exchange.header(name));
  return createHash('sha256').update(JSON.stringify(credentials)).digest();
}

/** The response as it is stored. */
export function sealCookies(response: StoredResponse, exchange: Exchange): StoredResponse {
  if (response.headers['set-cookie'] === undefined) return response;
  const { 'set-cookie': cookies, ...headers } = response.headers;
  const nonce = randomBytes(12);
  const cipher = createCipheriv(CIPHER, keyOf(exchange), nonce);
  const text = Buffer.concat([cipher.update(JSON.stringify(cookies)), cipher.final()]);
  const sealed = [nonce, cipher.getAuthTag(), text].map((part) => part.toString('base64'));
  return { ...response, headers: { ...headers, [SEALED]: sealed.join('.') } };
}

/** A stored response as this retry may see it: with its cookies only if it has the same credentials. */
export function openCookies(response: StoredResponse, exchange: Exchange): StoredResponse {
  if (response.headers[SEALED] === undefined) return response;
  const { [SEALED]: sealed, ...headers } = response.headers;
  const [nonce = '', tag = '', text = ''] = String(sealed).split('.');
  try {
    const cipher = createDecipheriv(CIPHER, keyOf(exchange), Buffer.from(nonce, 'base64'));
    cipher.setAuthTag(Buffer.from(tag, 'base64'));
    const cookies = JSON.parse(cipher.update(text, 'base64', 'utf8') + cipher.final('utf8'));
    return { ...response, headers: { ...headers, 'set-cookie': cookies } };
  } catch {
    return { ...response, headers };
  }
}
