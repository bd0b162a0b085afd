// Usage: relay.js CONTENDER DATABASE_URL NATS_URL

import assert from 'node:assert/strict';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { openDatabase } from 'trysail/database';
import { defineStream, payload, startRelay } from 'trysail/events';
import { natsBroker } from 'trysail/nats';
import { padding } from '../size.js';

const [contender, url, servers = ''] = process.argv.slice(2);
const [TOTAL, BATCH] = [60_000, 1000];
const accounts = defineStream(`accounts${process.pid}`, {
  deposited: payload<{ amount: number }>(),
});
const [name, subject] = [`trysail_${accounts.name}`, `trysail.${accounts.name}`];

const db = await openDatabase(url);
const broker = await natsBroker({ servers });
const connection = await connect({ servers, noAsyncTraces: true });
const manager = await jetstreamManager(connection);
await manager.streams.add({ name, subjects: [subject] });
const events = Array.from({ length: BATCH }, (_, key) => ({
  key: String(key),
  type: 'deposited' as const,
  data: { amount: 1, ...padding(2700) },
}));
for (let count = 0; count < TOTAL; count += BATCH)
  await db.transaction((tx) => accounts.publishMany(tx, events));

async function withTrysail(): Promise<void> {
  const relay = await startRelay({ db, broker });
  await relay.idle();
  await relay.stop();
}

async function byHand(): Promise<void> {
  const client = manager.jetstream();
  for (;;) {
    const { rows } = await db.query<{ id: string; position: string }>(
      `select position, id, key, sequence, type, data from trysail.outbox order by position limit ${BATCH}`,
    );
    if (rows.length === 0) return;
    await Promise.all(
      rows.map((row) => client.publish(subject, JSON.stringify(row), { msgID: row.id })),
    );
    await db.query('delete from trysail.outbox where position = any($1)', [
      rows.map((row) => row.position),
    ]);
  }
}

const started = performance.now();
await (contender === 'Trysail' ? withTrysail() : byHand());
const seconds = (performance.now() - started) / 1000;

assert.equal((await manager.streams.info(name)).state.messages, TOTAL);
await Promise.all([broker.close(), connection.close(), db.close()]);
console.log(TOTAL / seconds);
