import type { SagasSettings } from '../options.js';
import { type Survey, surveySagas } from '../store/due.js';

/** A failover or a restore can use transaction ids again, so now and then a survey starts afresh. */
const AFRESH_EVERY = 60_000;

/** Returns the function that surveys a worker's sagas, each time from where it left off. */
export function duePoller(settings: SagasSettings): () => Promise<Survey> {
  const { db, clock, pollInterval, sagas: definitions } = settings;
  let last: Survey | undefined;
  let afreshAt = 0;
  return async () => {
    const before = clock.now() < afreshAt ? last : undefined;
    if (!before) afreshAt = clock.now() + AFRESH_EVERY;
    // So does the one after a failure.
    last = undefined;
    const now = clock.wallTime();
    last = await surveySagas(db, { definitions, now, until: now + pollInterval, last: before });
    return last;
  };
}
