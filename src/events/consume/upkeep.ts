import { type Loop, startLoop } from '../../background/loop.js';
import { interval } from '../../database/sql.js';
import type { Context } from './context.js';
import { createReporter } from './health.js';

const REPORT_EVERY = 5000;
const TIDY_EVERY = 60_000;
const ROWS_PER_DELETE = 5000;

const countParked = `
  select count(*)::float8 as parked
  from (select from trysail.parked_events where group_id = $1 limit $2) counted`;

const deleteOld = (table: string): string => `
  delete from trysail.${table} where ctid = any (array(
    select ctid from trysail.${table}
    where group_id = $1 and created_at < now() - ${interval('$2')}
    limit ${ROWS_PER_DELETE} for update skip locked
  ))`;

// A producer's cursors are never pruned. These keys are numbered here, so the counter and the
// cursor can go together, once all that was numbered has been handled.
const deleteIdlePlainKeys = `
  with idle as (
    select key from trysail.plain_keys join trysail.cursors using (group_id, key, sequence)
    where group_id = $1 and used_at < now() - ${interval('$2')} and state is null
    limit ${ROWS_PER_DELETE} for update skip locked
  ), counters as (
    delete from trysail.plain_keys where group_id = $1 and key in (select key from idle)
  )
  delete from trysail.cursors where group_id = $1 and key in (select key from idle)`;

const EXPIRING = [deleteOld('dead_letters'), deleteOld('plain_events'), deleteIdlePlainKeys];

/** Starts the slow background work: retention, the parked-events alarm, and the report of lag. */
export function startUpkeep(context: Context, holdsEvents: () => boolean): Loop[] {
  const { clock, logger, retention } = context;
  const start = (name: string, every: number, run: () => Promise<boolean | void>): Loop =>
    startLoop({ name, interval: every, run, clock, logger });
  return [
    start('consumer report', REPORT_EVERY, createReporter(context, holdsEvents)),
    start('consumer alarm', TIDY_EVERY, () => checkParked(context)),
    start('consumer retention', Math.min(TIDY_EVERY, retention), () => prune(context)),
  ];
}

async function checkParked(context: Context): Promise<void> {
  const { db, groupId, parkedAlarm } = context;
  const { rows } = await db.query<{ parked: number }>(countParked, [groupId, parkedAlarm * 10]);
  const parked = rows[0]?.parked ?? 0;
  if (parked < parkedAlarm) return;
  context.events.emit('alarmed', { parked });
  context.log(
    'error',
    { parked },
    'Many events are parked. Look for blocked keys and slow handlers.',
  );
}

async function prune({ db, groupId, retention }: Context): Promise<boolean> {
  let more = false;
  for (const sql of EXPIRING) {
    const { rowCount } = await db.query(sql, [groupId, retention]);
    more ||= rowCount === ROWS_PER_DELETE;
  }
  return more;
}
