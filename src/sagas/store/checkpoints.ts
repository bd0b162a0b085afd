import type { Lease } from '../../background/lease-store.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Transaction } from '../../database/types.js';
import type { Entry } from '../replay/history.js';
import type { Progress, Receipt } from '../worker/journal.js';

/** Progress on its way to the database. */
export interface Checkpoint extends Lease {
  /** Rises with each sending, so that one which arrives late cannot overwrite a newer. */
  revision: number;
  progress: Progress;
}

/** `'busy'`: someone holds the row, so try again. `'lost'`: the saga has another owner. */
export type SaveResult = Receipt | 'busy' | 'lost';

const SAVE = statement(`
  select token::text, mail as "signalCount", committed
  from trysail.save_sagas($1::json, $2::float8, $3::float8)
`);

const STILL_HELD = `
  select token::text from trysail.sagas where id = any ($1::text[]) and token is not null
`;

// Without the lease the id is null, which fails the transaction. That way the statement can travel
// with COMMIT, and a worker that freezes is never holding the saga's row.
const SAVE_IN_TRANSACTION = statement(`
  with fenced as (
    update trysail.sagas set updated_at = now()
    where id = $1::text and token = $2::uuid
    returning id
  )
  insert into trysail.saga_steps (saga_id, slot, entry)
  values ((select id from fenced), $3::integer, $4::text)
  on conflict (saga_id, slot) do update set entry = excluded.entry
`);

/** The latest time that a `Date` can hold. */
const END_OF_TIME = 8.64e15;

/** Saves the progress of many sagas in one commit, and renews their leases for `leaseLength` milliseconds. */
export async function saveCheckpoints(
  db: Queryable,
  checkpoints: readonly Checkpoint[],
  leaseLength: number,
  now: number,
): Promise<SaveResult[]> {
  const values = [JSON.stringify(checkpoints.map(toRow)), leaseLength, now];
  const { rows } = await db.query<Receipt & { token: string }>(SAVE, values);
  const results = new Map<string, SaveResult>(rows.map((row) => [row.token, row]));
  const missed = checkpoints.filter(({ token }) => !results.has(token)).map(({ id }) => id);
  if (missed.length > 0) {
    const held = await db.query<{ token: string }>(STILL_HELD, [missed]);
    for (const { token } of held.rows) if (!results.has(token)) results.set(token, 'busy');
  }
  return checkpoints.map(({ token }) => results.get(token) ?? 'lost');
}

/** Adds a step's checkpoint to the transaction that did its work. */
export function queueCheckpoint(tx: Transaction, { id, token }: Lease, entry: Entry): void {
  tx.queue(SAVE_IN_TRANSACTION, [id, token, entry.slot, JSON.stringify(entry)]);
}

function toRow({ id, token, revision, progress }: Checkpoint): object {
  const { cause, suspension, entries, failing } = progress;
  return {
    id,
    token,
    revision,
    mail: progress.signalsRead,
    status: suspension?.status ?? (cause ? 'compensating' : 'running'),
    cause: JSON.stringify(cause),
    commits: progress.commit === true,
    rests: suspension !== undefined,
    wake_at: suspension?.wakeAt === undefined ? null : Math.min(suspension.wakeAt, END_OF_TIME),
    result: suspension?.result,
    problem: JSON.stringify(suspension?.problem),
    failing_since: failing?.failingSince,
    failing_slot: failing?.slot,
    slots: entries.map(({ slot }) => slot),
    entries: entries.map((entry) => JSON.stringify(entry)),
  };
}
