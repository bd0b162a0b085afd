import { count, interval, READ_COMMITTED } from '../../../database/sql.js';
import type { Database } from '../../../database/types.js';

const CLAIM_BYTES = 16_000_000;

const TRANSACTION = { ...READ_COMMITTED, idleTimeout: '10s' } as const;

// A new group waits for publishers in flight, so each message is queued by them or by its filling.
const SHARE_STREAM = `select pg_advisory_xact_lock_shared(hashtext('trysail.broker'), hashtext($1))`;
const LOCK_STREAM = `select pg_advisory_xact_lock(hashtext('trysail.broker'), hashtext($1))`;

const STORE = `
  with stored as (
    insert into trysail.broker_messages (stream, body)
    select $1::text, body from unnest($2::text[]) as body
    returning position
  )
  insert into trysail.broker_deliveries (group_id, position)
  select id, position from stored, trysail.broker_groups where stream = $1::text`;

const FIND_GROUP =
  'select id from trysail.broker_groups where stream = $1 and name = $2 and filled';

const ADD_GROUP =
  'insert into trysail.broker_groups (stream, name) values ($1, $2) on conflict do nothing';

// The earliest due time puts old messages ahead of any that were published since the group was added.
const FILL_GROUP = `
  with filling as (
    update trysail.broker_groups set filled = true
    where stream = $1 and name = $2 and not filled
    returning id
  )
  insert into trysail.broker_deliveries (group_id, position, due_at)
  select id, position, 'epoch' from filling, trysail.broker_messages where stream = $1
  on conflict do nothing`;

// A claim or an ack that a crash loses only means a duplicate, so neither waits for the disk.
const NO_SYNC = `set_config('synchronous_commit', 'off', true)`;

// A queue's statistics are always stale. Unique ids, and a limit that the planner cannot see, keep it
// on the indexes when a backlog is far larger than it believes. The outer limit keeps the estimate
// below the cost at which the server would stop to compile the query.
const CLAIM = `
  with due as (
    select * from (
      select id, position, delivered from trysail.broker_deliveries
      where group_id = $1 and due_at <= now()
      order by due_at, position
      limit (select $2::integer)
      for update skip locked
    ) as locked
    limit $2::integer
  ), sized as (
    select *, coalesce(sum(octet_length(body)) over earlier, 0) as bytes_before
    from (
      select *, (select body from trysail.broker_messages where position = due.position)
      from due offset 0
    ) as message
    window earlier as (order by position rows between unbounded preceding and 1 preceding)
  ), batch as (
    select * from sized where body is not null and bytes_before < ${CLAIM_BYTES}
  ), claimed as (
    update trysail.broker_deliveries
    set due_at = now() + ${interval('$3')}, delivered = true
    where id = any(array(select id from batch))
  ), orphaned as (
    -- Its message was pruned while the group was being filled.
    delete from trysail.broker_deliveries
    where id = any(array(select id from sized where body is null))
  )
  select id, body, delivered as redelivered, (select ${NO_SYNC}) as sync
  from batch
  order by position`;

const SETTLE = `
  with acked as (
    delete from trysail.broker_deliveries where id = any($1::bigint[])
  ), released as (
    update trysail.broker_deliveries set due_at = now() where id = any($2::bigint[])
  )
  select ${NO_SYNC}`;

const BACKLOG = `
  select count(*)::float8 as count from trysail.broker_deliveries
  where group_id = (select id from trysail.broker_groups where stream = $1 and name = $2)`;

const WAS_PRUNED = 'select from trysail.broker_pruned where stream = $1';

const PRUNE = `
  with pruned as (
    delete from trysail.broker_messages
    where ctid = any(array(
      select ctid from trysail.broker_messages
      where stored_at < now() - ${interval('$1')}
      order by stored_at
      limit $2
      for update skip locked
    ))
    returning stream, position
  ), undelivered as (
    delete from trysail.broker_deliveries where position = any(array(select position from pruned))
  ), noted as (
    insert into trysail.broker_pruned select distinct stream from pruned on conflict do nothing
  )
  select count(*)::float8 as count from pruned`;

/** A message that one member of a group has taken. */
export interface Claimed {
  id: string;
  body: string;
  redelivered: boolean;
}

/** The broker's SQL. Nothing is prepared: a plan made for an empty queue would crawl through a full one. */
export class BrokerStore {
  constructor(private readonly db: Database) {}

  store(stream: string, bodies: string[]): Promise<void> {
    return this.db.transaction((tx) => {
      tx.queue(SHARE_STREAM, [stream]);
      tx.queue(STORE, [stream, bodies]);
    }, TRANSACTION);
  }

  /** The group's id. A new group is given every message that the stream holds. */
  async join(stream: string, group: string): Promise<number> {
    const { rows } = await this.db.query<{ id: number }>(FIND_GROUP, [stream, group]);
    if (rows[0]) return rows[0].id;
    await this.db.transaction((tx) => {
      tx.queue(LOCK_STREAM, [stream]);
      tx.queue(ADD_GROUP, [stream, group]);
    }, TRANSACTION);
    await this.db.transaction((tx) => tx.queue(FILL_GROUP, [stream, group]), TRANSACTION);
    return this.join(stream, group);
  }

  async claim(groupId: number, limit: number, timeout: number): Promise<Claimed[]> {
    return (await this.db.query<Claimed>(CLAIM, [groupId, limit, timeout])).rows;
  }

  async settle(acked: string[], released: string[]): Promise<void> {
    await this.db.query(SETTLE, [acked, released]);
  }

  backlog(stream: string, group: string): Promise<number> {
    return count(this.db, BACKLOG, [stream, group]);
  }

  async wasPruned(stream: string): Promise<boolean> {
    return (await this.db.query(WAS_PRUNED, [stream])).rowCount > 0;
  }

  /** Deletes up to `limit` messages older than `retention` milliseconds, and says how many. */
  prune(retention: number, limit: number): Promise<number> {
    return count(this.db, PRUNE, [retention, limit]);
  }
}
