// Usage: operator.js SETUP. Times the operator functions beside that many blocked keys, parked events and dead letters.
import { openDatabase } from 'trysail/database';
import * as events from 'trysail/events';
import type { Setup } from './work.js';

const { database, events: rows }: Setup = JSON.parse(process.argv[2] ?? '');
const db = await openDatabase(database);
await db.ensure(events.consumerSchema);
const each = `from generate_series(1, ${rows}) n`;
await db.query(`
  insert into trysail.consumer_groups (stream, name) values ('accounts', 'ledger');
  insert into trysail.cursors (group_id, key, head, state, due_at, blocked_at, attempts, error)
  select 1, 'k' || n, 1, 'retrying', now() + interval '1 day', now(), 10, 'failed' ${each} order by 2;
  insert into trysail.parked_events (group_id, key, sequence, event_id, time_ms, body)
  select 1, 'k' || n, 1, n, 0, '{}' ${each} order by 2;
  insert into trysail.dead_letters (group_id, cause, reason, key, sequence, body)
  select 1, 'skipped', 'no', 'k' || n, 1, '{}' ${each}`);
await db.query('vacuum analyze');

const ledger = { stream: 'accounts', group: 'ledger' };
const checks: Record<string, () => Promise<boolean>> = {
  listGroups: async () => (await events.listGroups(db))[0]?.blockedKeys === rows,
  listBlockedKeys: async () =>
    (await events.listBlockedKeys(db, { ...ledger, after: 'k5' })).items.length === 100,
  listDeadLetters: async () => (await events.listDeadLetters(db, ledger)).items.length === 100,
  inspectKey: async () => (await events.inspectKey(db, { ...ledger, key: 'k77' }))?.parked === 1,
  'skipEvents, one key': async () =>
    (await events.skipEvents(db, { ...ledger, key: 'k77' })).changed === 1,
  'retryKeys, dry run of all': async () =>
    (await events.retryKeys(db, { ...ledger, all: true, dryRun: true })).matched === rows - 1,
};
const times: Record<string, number> = {};
for (const [name, check] of Object.entries(checks)) {
  const start = performance.now();
  if (!(await check())) throw new Error(`${name} gave a wrong answer.`);
  times[name] = performance.now() - start;
}
await db.close();
console.log(JSON.stringify(times));
