import { columns, milliseconds, timestamp } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';

/** Which sagas are due, as of one moment. Times are in milliseconds since 1970. */
export interface Survey {
  /** The database's snapshot at that moment. */
  snapshot: string;
  /** No saga in the snapshot is due before this. */
  floor: number;
  /** Whether any saga is due, though some worker may have it. */
  hasDue: boolean;
  /** When the next will be, if that is before `until`. */
  nextDue: number | undefined;
}

/** What to survey. */
export interface SurveyRequest {
  definitions: readonly { name: string; version: number }[];
  now: number;
  until: number;
  /** Without the survey before, it starts from the beginning of time. */
  last: Survey | undefined;
}

// While any transaction stays open, the index keeps an entry for each saga that has been due since,
// and a scan from its start reads them all. So this one starts at the last survey's floor, or at the
// earliest saga woken by a transaction which that survey could not see, however late it committed.
const SURVEY = `
  with start as materialized (
    select least(${timestamp('$6')},
                 trysail.first_woken_saga($1::text[], $2::integer[], $5::pg_snapshot)) as floor
  )
  select pg_current_snapshot()::text as snapshot,
         ${milliseconds('min(oldest.wake_at)')} as oldest, ${milliseconds('min(next.wake_at)')} as next
  from unnest($1::text[], $2::integer[]) as known (name, version) cross join start
  left join lateral (
    select wake_at from trysail.sagas
    where name = known.name and version = known.version
      and wake_at >= start.floor and wake_at <= ${timestamp('$3')}
    order by wake_at
    limit 1
  ) oldest on true
  left join lateral (
    select wake_at from trysail.sagas
    where name = known.name and version = known.version
      and wake_at > ${timestamp('$3')} and wake_at <= ${timestamp('$4')}
    order by wake_at
    limit 1
  ) next on true
`;

type SurveyRow = { snapshot: string } & Record<'oldest' | 'next', number | null>;

/** Finds where the due sagas begin, at a cost that depends only on what has changed since the last time. */
export async function surveySagas(db: Queryable, request: SurveyRequest): Promise<Survey> {
  const { definitions, now, until, last } = request;
  const { rows } = await db.query<SurveyRow>(SURVEY, [
    ...columns(definitions, 'name', 'version'),
    now,
    until,
    last?.snapshot,
    last?.floor ?? -Infinity,
  ]);
  const { snapshot, oldest, next } = rows[0] as SurveyRow;
  // A millisecond to spare, as these times are rounded on their way here and back.
  const floor = (oldest ?? now) - 1;
  return { snapshot, floor, hasDue: oldest !== null, nextDue: next ?? undefined };
}
