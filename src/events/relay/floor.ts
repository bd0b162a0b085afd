import { ScanFloor } from '../../background/scan-floor.js';
import { systemClock } from '../../core/clock.js';
import type { Queryable } from '../../database/types.js';

const SURVEY_EVERY = 1000;

/** SQL for the lowest position that an unsent event can have. It takes `valuesOf(floor)` as $1 to $3. */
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

/** Where in the outbox polls start. */
export interface Floor {
  position: number;
  /**
   * An earlier position can still commit later, so each transaction that was running keeps the
   * position of its time, which applies once it ends.
   */
  running: ReadonlyMap<string, number>;
  /** The last position issued, at the survey. */
  last: number;
}

export const BOTTOM: Floor = { position: 0, running: new Map(), last: 0 };

export const newFloor = (): ScanFloor<Floor> => new ScanFloor(BOTTOM, systemClock, SURVEY_EVERY);

export function valuesOf({ position, running }: Floor): unknown[] {
  return [position, [...running.keys()], [...running.values()]];
}

/** Raises the floor past what has been sent, when that is due. */
export function raiseFloor(floor: ScanFloor<Floor>, db: Queryable): Promise<Floor> {
  return floor.advance(async (before, rescan) => {
    const values = [...valuesOf(rescan ? { ...before, position: 0 } : before), before.last];
    const { last, oldest, running } = (await db.query<Survey>(SURVEY, values)).rows[0] as Survey;
    // The database has gone back in time, as after a failover.
    if (last < before.last) return BOTTOM;
    return {
      position: Math.min(oldest ?? Infinity, before.last + 1),
      running: new Map(running.map((id) => [id, before.running.get(id) ?? before.position])),
      last,
    };
  });
}
