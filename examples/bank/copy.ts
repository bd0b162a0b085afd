import type { Database } from 'trysail/database';
import type { Broker } from 'trysail/events';
import { injectFaults, MISHAP, type Plan } from './faults.js';
import { startLedger } from './ledger.js';
import { startNaive } from './naive.js';

export type Book = 'naive' | 'trysail';

export interface Copy {
  stop(): Promise<void>;
}

const TIMEOUT = 4 * MISHAP;
// Each copy holds one message, so that the next goes to the other, as it would under load.
const PREFETCH = 1;
// The failures are planned, so only errors are worth printing.
const logger = { info() {}, warn() {}, error: console.error };

/** Starts one copy of a consumer, with the same limits and the same bad luck for both kinds. */
export function startCopy(book: Book, db: Database, sound: Broker, plan: Plan): Promise<Copy> {
  const { broker, intercept } = injectFaults(sound, plan);
  if (book === 'naive') {
    return startNaive(db, broker, {
      prefetch: PREFETCH,
      ackTimeout: TIMEOUT,
      retryAfter: MISHAP,
      intercept,
    });
  }
  return startLedger(db, broker, {
    prefetch: PREFETCH,
    handlerTimeout: TIMEOUT,
    backoff: { initial: MISHAP, jitter: false },
    intercept: (_event, run) => intercept(run),
    logger,
  });
}
