import { createHash } from 'node:crypto';

/** Longer text is replaced by its digest, so that a caller cannot choose how much a key costs. */
const LONGEST_PART = 256;

/** The escape itself, the separator, a cluster's hash tags, and halves that UTF-8 would merge. */
const SPECIAL = /[%:{}\p{Surrogate}]/gu;
const MAY_BE_SPECIAL = /[%:{}\ud800-\udfff]/;

/** Writes any text as one part of a Redis key. Different texts give different parts. */
export function keyPart(text: string): string {
  if (text.length > LONGEST_PART) {
    return `%%${createHash('sha256').update(text, 'utf16le').digest('base64url')}`;
  }
  if (!MAY_BE_SPECIAL.test(text)) return text;
  return text.replace(SPECIAL, (character) => `%${character.charCodeAt(0).toString(16)}`);
}
