import { fieldOf, textOf } from '../thrown.js';
import type { Reader } from './report.js';

/**
 * Twilio's SDK. It follows no redirect, and resends only after a 429. It drops the headers, and lets
 * axios's error through when there is no answer.
 */
export const readTwilio: Reader = (error) => {
  const status = fieldOf(error, 'status');
  if (typeof status !== 'number') return undefined;
  const isTwilio = 'moreInfo' in error || textOf(error, 'message')?.startsWith(`[HTTP ${status}] `);
  // With no headers to go by, a 409 may be about a request that is still running.
  return isTwilio ? { status, sharesKey: true, isWrite: true, earlier: 'none' } : undefined;
};
