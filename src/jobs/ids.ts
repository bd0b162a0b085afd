import { randomUUID } from 'node:crypto';

const MOST_IN_A_MILLISECOND = 0x1000;

let time = 0;
let count = 0;
let prefix = '';

/** A version 7 UUID: the time, a count, and 62 random bits. Ids that rise are written to one end of their index. */
export function createId(): string {
  const now = Date.now();
  if (now !== time || count === MOST_IN_A_MILLISECOND) {
    const hex = now.toString(16).padStart(12, '0');
    [time, count, prefix] = [now, 0, `${hex.slice(0, 8)}-${hex.slice(8)}-`];
  }
  return prefix + (0x7000 + count++).toString(16) + randomUUID().slice(-18);
}
