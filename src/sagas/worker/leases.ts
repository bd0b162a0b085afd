import { hostname } from 'node:os';
import type { LeaseStore } from '../../background/lease-store.js';
import { upkeepOf } from '../../database/shares.js';
import type { SagasSettings } from '../options.js';
import {
  type ClaimedSaga,
  claimSagas,
  expireLease,
  type LoadedSaga,
  loadSagas,
  readLeases,
  renewLeases,
} from '../store/claims.js';
import { type Survey, surveySagas } from '../store/due.js';

/** Names this process to operators. */
export const OWNER = `${hostname()}:${process.pid}`;

/** A failover or a restore can use transaction ids again, so now and then a survey starts afresh. */
const AFRESH_EVERY = 60_000;

/** The sagas' tables, as a leased worker sees them. `onSignals` is told how many a running saga has. */
export function sagaLeases(
  settings: SagasSettings,
  onSignals: (id: string, count: number) => void,
): LeaseStore<ClaimedSaga, LoadedSaga> {
  const { clock, pollInterval, leaseLength, sagas: definitions } = settings;
  const db = upkeepOf(settings.db);
  let last: Survey | undefined;
  let afreshAt = 0;
  return {
    async survey() {
      const before = clock.now() < afreshAt ? last : undefined;
      if (!before) afreshAt = clock.now() + AFRESH_EVERY;
      // So does the one after a failure.
      last = undefined;
      const now = clock.wallTime();
      last = await surveySagas(db, { definitions, now, until: now + pollInterval, last: before });
      const { hasDue, nextDue } = last;
      return { hasDue, nextIn: nextDue === undefined ? undefined : nextDue - clock.wallTime() };
    },

    claim(request) {
      const terms = { definitions, owner: OWNER, leaseLength, now: clock.wallTime() };
      return claimSagas(db, { ...request, ...terms, floor: last?.floor ?? -Infinity });
    },

    load: (claimed) => loadSagas(db, claimed),

    renew: (leases) => renewLeases(db, leases, leaseLength),

    async check(leases) {
      const counts = await readLeases(db, leases);
      for (const { id, token } of leases) onSignals(id, counts.get(token) ?? 0);
      return counts;
    },

    expire: (lease) => expireLease(db, lease),
  };
}
