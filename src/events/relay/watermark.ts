import { systemClock } from '../../core/clock.js';
import type { Queryable } from '../../database/types.js';

const ADVANCE_EVERY = 1000;
/** A look at the whole outbox this often finds what was put there in some way not foreseen here. */
const REWIND_EVERY = 60_000;

/** SQL for the lowest position that an unsent event can have. It takes `Watermark.values` as $1 to $3. */
export const FLOOR = `(
  select least($1::bigint, min(floor)) from unnest($2::text[], $3::bigint[]) as running (id, floor)
  where pg_visible_in_snapshot(id::xid8, pg_current_snapshot())
)`;

// A role that may not read the sequence makes do with the last position sent.
const SURVEY = `
  with issued as materialized (
    select coalesce(
      case when has_sequence_privilege(name, 'select, usage') then pg_sequence_last_value(name) end,
      (select position from trysail.outbox_sent order by sent_at desc, position desc limit 1),
      0
    ) as last
    from (select pg_get_serial_sequence('trysail.outbox', 'position')::regclass as name) sequence
  )
  select last::float8,
    (select min(position) from trysail.outbox where position >= ${FLOOR})::float8 as oldest,
    array(select pg_snapshot_xip(pg_current_snapshot())::text) as running,
    -- A snapshot lists only transactions older than one that has ended. This makes the next list all.
    case when last <> $4::bigint then pg_current_xact_id() end is null as unchanged
  from issued`;

interface Survey {
  last: number;
  oldest: number | null;
  running: string[];
}

/**
 * Where in the outbox to start looking. While any long transaction is open the server keeps the rows
 * that were sent, and a poll from the start would read them all. An earlier position can still commit
 * later, so each transaction that was running keeps the floor of its time, which applies once it ends.
 */
export class Watermark {
  private floor = 0;
  private running = new Map<string, number>();
  /** The last position issued, at the survey before. */
  private last = 0;
  private advanceAt = -Infinity;
  private rewindAt = -Infinity;

  constructor(private readonly db: Queryable) {}

  get values(): unknown[] {
    return [this.floor, [...this.running.keys()], [...this.running.values()]];
  }

  /** Raises the floor past what has been sent, when that is due. */
  async advance(): Promise<void> {
    const now = systemClock.now();
    if (now < this.advanceAt) return;
    const rewinds = now >= this.rewindAt;
    const values = [rewinds ? 0 : this.floor, ...this.values.slice(1), this.last];
    const [{ last, oldest, running }] = (await this.db.query<Survey>(SURVEY, values)).rows as [
      Survey,
    ];
    // The database has gone back in time, as after a failover.
    if (last < this.last) return this.reset();
    this.running = new Map(running.map((id) => [id, this.running.get(id) ?? this.floor]));
    this.floor = Math.min(oldest ?? Infinity, this.last + 1);
    this.last = last;
    this.advanceAt = now + ADVANCE_EVERY;
    if (rewinds) this.rewindAt = now + REWIND_EVERY;
  }

  /** Forgets all that it knew. */
  reset(): void {
    this.floor = this.last = 0;
    this.running.clear();
    this.advanceAt = -Infinity;
  }
}
