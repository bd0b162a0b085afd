import type { LeaderStore } from '../../background/leader.js';
import { interval } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';

const TAKE = `
  insert into trysail.outbox_relay as relay (owner, expires_at)
  select $1, now() + ${interval('$2')}
  -- Looking first keeps a relay that stands by from writing anything.
  where not exists (select from trysail.outbox_relay where owner <> $1 and expires_at > now())
  on conflict (singleton) do update set owner = excluded.owner, expires_at = excluded.expires_at
    where relay.owner = excluded.owner or relay.expires_at <= now()`;

// The row stays, so that those who wait for an event can tell that a relay was here a moment ago.
const RELEASE = 'update trysail.outbox_relay set expires_at = now() where owner = $1';

/**
 * Which of a database's relays is sending. One at a time keeps events in order on the broker, so that
 * consumers seldom park any. Two at once would only send duplicates.
 */
export const relayLease = (db: Queryable): LeaderStore => ({
  take: async (owner, length) => (await db.query(TAKE, [owner, length])).rowCount === 1,
  release: (owner) => db.query(RELEASE, [owner]),
});
