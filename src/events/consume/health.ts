import { isInstance } from '../../core/thrown.js';
import { timedOut, within } from '../../core/within.js';
import { milliseconds } from '../../database/sql.js';
import { BrokerError } from '../brokers/errors.js';
import type { Context } from './context.js';
import { readBacklog } from './progress.js';

const BACKLOG_TIMEOUT = 10_000;
const LOG_STALL_EVERY = 60_000;

/** SQL, over `consumer_groups`, for whether an instance has reported lately. */
export const RUNNING = `coalesce(reported_at > now() - interval '30 seconds', false)`;

/** SQL, over `consumer_groups`, for when a stall began. It is null for a group that is not stalled. */
export const stalledSince = (waitingSince: string): string => `
  case when ${RUNNING} and not paused and ${waitingSince} <= now() - interval '1 minute'
    then ${waitingSince} end`;

// Any instance that finishes an event ends the wait for them all. Time with none running is not counted.
const report = `
  update trysail.consumer_groups set reported_at = now(), backlog = $2, delay_ms = $3,
    waiting_since = case
      when $4::boolean or paused then null
      when $5::boolean or $2::bigint > 0
        or (select true from trysail.cursors
          where group_id = $1 and due_at > now() - interval '1 minute' order by due_at desc limit 1)
        or (select true from trysail.cursors
          where group_id = $1 and blocked_at is not null order by key limit 1)
      then coalesce(case when ${RUNNING} then waiting_since end, now())
    end
  where id = $1
  returning ${stalledSince('waiting_since')} as since, ${milliseconds('clock_timestamp()')} as now`;

/** Makes the pass that records a group's lag for operators, and logs a stall. */
export function createReporter(context: Context, holdsEvents: () => boolean): () => Promise<void> {
  const { db, groupId, counts, pulse, clock } = context;
  let logAt = -Infinity;
  return async () => {
    const backlog = await askBroker(context);
    const values = [groupId, backlog, backlog === 0 ? 0 : counts.delay, pulse.finished];
    pulse.finished = false;
    type Row = { since: Date | null; now: number };
    const [row] = (await db.query<Row>(report, [...values, holdsEvents()])).rows;
    if (row) context.databaseClock.set(row.now);
    if (!row?.since || clock.now() < logAt) return;
    logAt = clock.now() + LOG_STALL_EVERY;
    context.log(
      'error',
      { since: row.since, backlog },
      'The group is stalled: events are waiting, and none has been finished for a minute. Look for blocked keys and handlers that hang.',
    );
  };
}

/** The group is alive whether or not its broker answers. */
async function askBroker(context: Context): Promise<number | null> {
  const late = (): Error => timedOut('Broker.backlog did not answer within 10 seconds.');
  try {
    return await within(context.clock, BACKLOG_TIMEOUT, readBacklog(context), late);
  } catch (err) {
    // Trysail's brokers report their own outages.
    if (!isInstance(err, BrokerError)) context.log('warn', { err }, 'The backlog cannot be read.');
    return null;
  }
}
