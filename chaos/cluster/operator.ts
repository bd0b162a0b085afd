import { type JetStreamManager, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { openDatabase } from 'trysail/database';
import { reconcileGroup } from 'trysail/events';
import { pruneBarriers } from 'trysail/sagas';
import { accounts } from '../../examples/bank/accounts.js';
import { queryOnce } from '../../test/support/postgres.js';
import type { Cluster } from './cluster.js';

const STREAM = `trysail_${accounts.name}`;
const logger = { info() {}, warn() {}, error() {} };

const OLDEST_SAGA = `
  select coalesce(extract(epoch from now() - min(created_at)) * 1000, 0)::integer as age
  from trysail.sagas where finished_at is null`;

async function manage<Result>(
  { servers }: Cluster,
  work: (manager: JetStreamManager) => Promise<Result>,
): Promise<Result> {
  const connection = await connect({ servers: servers.nats.url, reconnect: false });
  try {
    return await work(await jetstreamManager(connection));
  } finally {
    await connection.close();
  }
}

/** Deletes every message on the broker, handled or not. */
export function purgeBroker(cluster: Cluster): Promise<unknown> {
  return manage(cluster, (manager) => manager.streams.purge(STREAM));
}

/** The messages that the ledger has not acknowledged, by the broker's own count. */
export async function brokerBacklog(cluster: Cluster): Promise<number> {
  const info = await manage(cluster, (manager) => manager.consumers.info(STREAM, 'ledger'));
  return info.num_pending + info.num_ack_pending;
}

/** The one step that an operator takes, and only after a purge. Returns the events sent again. */
export async function replay({ databases }: Cluster): Promise<number> {
  const producer = await openDatabase(databases.teller, { logger });
  try {
    const db = await openDatabase(databases.ledger, { logger });
    const target = { stream: accounts.name, group: 'ledger', producer, replay: true };
    return (await reconcileGroup(db, target).finally(() => db.close())).replayed;
  } finally {
    await producer.close();
  }
}

/** Routine upkeep. A key must outlive its saga, so the age is counted from the oldest that is unfinished. */
export async function pruneShop({ databases }: Cluster): Promise<void> {
  const [oldest] = await queryOnce<{ age: number }>(databases.coordinator, OLDEST_SAGA);
  const db = await openDatabase(databases.shop, { logger });
  await pruneBarriers(db, { olderThan: (oldest?.age ?? 0) + 60_000 }).finally(() => db.close());
}
