import { setTimeout as pause } from 'node:timers/promises';
import { queryOnce } from '../../test/support/postgres.js';
import type { Counts } from '../checker/tally.js';
import type { Cluster } from './cluster.js';
import { brokerBacklog } from './operator.js';

/** How long nothing may move before the run gives up. A saga's backoff reaches 30 seconds. */
const PATIENCE = 45_000;
const LONGEST_DRAIN = 180_000;
/** How long the ledger must stay behind, with nothing on its way, before a replay. */
const REPLAY_AFTER = 1500;

const BEHIND = 'events published and not handled';
const UNSENT = 'events in the outbox';

async function count(url: string, figure: string, from: string): Promise<number> {
  const [row] = await queryOnce<{ n: number }>(url, `select (${figure})::float8 as n from ${from}`);
  return row?.n ?? 0;
}

/** The events handled so far, and the events and sagas that are unfinished. */
export type Backlog = Record<'handled' | 'events' | 'sagas', number>;

export async function backlogOf({ databases }: Cluster): Promise<Backlog> {
  const { teller, ledger, coordinator } = databases;
  const handled = await count(ledger, 'sum(sequence)', 'trysail.cursors');
  return {
    handled,
    events: (await count(teller, 'sum(sequence)', 'trysail.outbox_heads')) - handled,
    sagas: await count(coordinator, 'count(*) - count(finished_at)', 'trysail.sagas'),
  };
}

async function workLeft(cluster: Cluster): Promise<Counts> {
  const { teller, ledger } = cluster.databases;
  const { events, sagas } = await backlogOf(cluster);
  const left = {
    [UNSENT]: await count(teller, 'count(*)', 'trysail.outbox'),
    [BEHIND]: events,
    'messages on the broker': await brokerBacklog(cluster),
    'events parked': await count(ledger, 'count(*)', 'trysail.parked_events'),
    'keys blocked': await count(ledger, 'count(blocked_at)', 'trysail.cursors'),
    'dead letters': await count(ledger, 'count(*)', 'trysail.dead_letters'),
    'sagas unfinished': sagas,
  };
  return Object.fromEntries(Object.entries(left).filter(([, amount]) => amount !== 0));
}

/**
 * Waits until no work is left, and returns what is if that never happens. Each change goes into
 * `progress`. `replay` is used once at most.
 */
export async function drain(
  cluster: Cluster,
  progress: string[],
  replay?: () => Promise<void>,
): Promise<Counts> {
  const began = performance.now();
  let last = { text: '', since: began };
  let mend = replay;
  for (;;) {
    const left = await workLeft(cluster);
    const now = performance.now();
    const text = JSON.stringify(left);
    // Seen twice, as the counts are not read at one instant.
    if (text === '{}' && last.text === text) return left;
    if (text !== last.text) {
      last = { text, since: now };
      progress.push(`${new Date().toISOString()} ${text}`);
    }
    if (now - last.since > PATIENCE || now - began > LONGEST_DRAIN) return left;
    if (mend && left[BEHIND] && !left[UNSENT] && now - last.since > REPLAY_AFTER) {
      await mend();
      mend = undefined;
    }
    await pause(300);
  }
}
