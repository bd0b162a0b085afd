import { randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.js';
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
const GIVE_UP = 'update trysail.outbox_relay set expires_at = now() where owner = $1';
const LONGEST_STANDBY = 1000;

/**
 * Which of a database's relays is sending. One at a time keeps events in order on the broker, so that
 * consumers seldom park any. It needs no fence: two at once would only send duplicates.
 */
export class Turn {
  held = false;
  private readonly owner = randomUUID();
  private askAt = -Infinity;

  constructor(
    private readonly db: Queryable,
    private readonly lease: number,
    private readonly clock: Clock,
  ) {}

  /** Takes or renews the turn when that is due, and returns the milliseconds until it next is. */
  async keep(): Promise<number> {
    const now = this.clock.now();
    if (now >= this.askAt) {
      this.held = (await this.db.query(TAKE, [this.owner, this.lease])).rowCount === 1;
      this.askAt = now + (this.held ? this.lease / 3 : Math.min(this.lease / 20, LONGEST_STANDBY));
    }
    return Math.max(0, this.askAt - this.clock.now());
  }

  async giveUp(): Promise<void> {
    if (!this.held) return;
    this.held = false;
    this.askAt = -Infinity;
    await this.db.query(GIVE_UP, [this.owner]);
  }
}
