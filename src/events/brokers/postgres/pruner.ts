import type { Loop } from '../../../background/loop.js';
import { PRUNE_BATCH, startPruning } from '../../../background/prune.js';
import { interval, milliseconds } from '../../../database/sql.js';
import type { Database } from '../../../database/types.js';
import type { BrokerLink } from '../link.js';
import { type Retention, reportRetention } from '../retention.js';

/** Ten centuries are as good as for ever, and a few more would overflow a timestamp. */
const LONGEST_AGE = 3e13;

// A sum with a null is null, which is for ever.
const LENGTHEN = `
  insert into trysail.broker_streams as known (stream, retention) values ($1, ${interval('$2')})
  on conflict (stream) do update set retention = case
    when known.retention + excluded.retention is not null
    then greatest(known.retention, excluded.retention)
  end
  returning ${milliseconds('retention')} as age`;

const PRUNE = `
  with pruned as (
    delete from trysail.broker_messages
    where ctid = any(array(
      select old.ctid from trysail.broker_streams as streams, lateral (
        select ctid from trysail.broker_messages
        where stream = streams.stream and stored_at < now() - streams.retention
        order by stored_at
        limit ${PRUNE_BATCH}
        for update skip locked
      ) as old
      where streams.retention is not null
      limit ${PRUNE_BATCH}
    ))
    returning stream, position
  ), unread as (
    delete from trysail.broker_deliveries where position = any(array(select position from pruned))
    returning group_id
  ), noted as (
    insert into trysail.broker_pruned select distinct stream from pruned on conflict do nothing
  )
  select (select count(*)::float8 from pruned) as pruned, stream, name as "group", count
  from (select) as always left join (
    (select group_id, count(*)::float8 from unread group by group_id) as lost
    join trysail.broker_groups on id = group_id
  ) on true`;

const WAS_PRUNED = 'select from trysail.broker_pruned where stream = $1';

interface Pruned {
  pruned: number;
  stream: string;
  group: string;
  /** Null if every group had read what was pruned. */
  count: number | null;
}

/** Runs work on the broker's tables, once they exist. */
export type UseTables = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** Records the retention of the streams that a broker publishes to, and prunes every stream by its own. */
export class Pruner {
  private readonly adopted = new Set<string>();
  private loop: Loop | undefined;
  private stopped = false;

  constructor(
    private readonly db: Database,
    private readonly retention: Retention,
    private readonly link: BrokerLink,
    private readonly use: UseTables,
  ) {
    // The server that comes back may be a backup from before the streams were adopted.
    link.emitter.on('disconnected', () => this.adopted.clear());
  }

  /** Of several publishers the longest retention holds, so that none deletes what another wants kept. */
  async adopt(stream: string): Promise<void> {
    if (this.adopted.has(stream)) return;
    const { db, retention, link } = this;
    const values = [stream, retention.age > LONGEST_AGE ? null : retention.age];
    const age = (await db.query<{ age: number | null }>(LENGTHEN, values)).rows[0]?.age ?? Infinity;
    const remedy = 'Update its row in trysail.broker_streams.';
    reportRetention(link.environment.logger, retention, { stream, age, remedy });
    this.adopted.add(stream);
    if (this.stopped) return;
    this.loop ??= startPruning({
      name: 'broker retention',
      prune: [() => this.use(() => this.prune())],
      retention: retention.age,
      ...link.environment,
    });
  }

  async hasPruned(stream: string): Promise<boolean> {
    return (await this.db.query(WAS_PRUNED, [stream])).rowCount > 0;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.loop?.stop();
  }

  private async prune(): Promise<number> {
    const { rows } = await this.db.query<Pruned>(PRUNE);
    for (const { stream, group, count } of rows) {
      if (count) this.link.reportDiscarded({ stream, group, count });
    }
    return rows[0]?.pruned ?? 0;
  }
}
