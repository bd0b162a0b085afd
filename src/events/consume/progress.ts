import { integer } from '../../core/options.js';
import { installedVersion } from '../../database/migrations.js';
import type { Database } from '../../database/types.js';
import { outboxSchema } from '../publish/schema.js';
import type { Context } from './context.js';
import type { Lag } from './types.js';

// A relay that has only just been started does not hold its lease yet, and nobody holds it while
// it passes from one to another. With no relay at all, waiting could only hang.
const selectUnsent = `
  select exists (
    select from trysail.outbox
    where stream = $1 and refusal is null and (
      queued_at > now() - interval '2 seconds'
      or exists (select from trysail.outbox_relay where expires_at > now() - interval '15 seconds')
    )
  ) as found`;

const selectRunnable = `
  select exists (select from trysail.key_nudges where group_id = $1) or exists (
    select from trysail.cursors
    where group_id = $1 and due_at is not null and state <> 'gap'
      and (state <> 'retrying' or blocked_at is null or due_at <= now())
  ) as found`;

/** SQL for how many events and keys wait in the database, for the group whose id is `groupId`. */
export const waitingCounts = (groupId: string): string => `
  (select count(*) from trysail.parked_events where group_id = ${groupId})::float8 as parked,
  (
    select count(*) from trysail.cursors where group_id = ${groupId} and blocked_at is not null
  )::float8 as "blockedKeys"`;

/** Whether any event can still run. It looks where events go, in the order that they go there. */
export async function hasWork(context: Context): Promise<boolean> {
  const { db, stream, groupId } = context;
  const sharesOutbox = (await installedVersion(db, outboxSchema)) > 0;
  return (
    (sharesOutbox && (await ask(db, selectUnsent, stream.name))) ||
    (await readBacklog(context)) > 0 ||
    ask(db, selectRunnable, groupId)
  );
}

export async function readLag(context: Context): Promise<Lag> {
  const { db, groupId, counts } = context;
  const backlog = await readBacklog(context);
  const sql = `select ${waitingCounts('$1')}`;
  const { rows } = await db.query<Pick<Lag, 'parked' | 'blockedKeys'>>(sql, [groupId]);
  const { parked = 0, blockedKeys = 0 } = rows[0] ?? {};
  const behind = backlog > 0 || (await ask(db, selectRunnable, groupId));
  return { backlog, parked, blockedKeys, delay: behind ? counts.delay : 0 };
}

export async function readBacklog({ broker, stream, group }: Context): Promise<number> {
  return integer(0)(await broker.backlog(stream.name, group), 'The answer of Broker.backlog');
}

async function ask(db: Database, sql: string, value: unknown): Promise<boolean> {
  return (await db.query<{ found: boolean }>(sql, [value])).rows[0]?.found === true;
}
