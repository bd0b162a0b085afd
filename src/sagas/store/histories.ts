import { groupBy } from '../../core/group-by.js';
import { readJson } from '../../core/json.js';
import { statement } from '../../database/statement.js';
import type { Queryable } from '../../database/types.js';
import type { Entry } from '../replay/history.js';
import type { SentSignal, SignalLog } from '../replay/inbox.js';

const READ_ENTRIES = statement(`
  select saga_id as id, entry from trysail.saga_steps
  where saga_id = any ($1::text[])
  order by saga_id, slot
`);

const READ_SIGNALS = statement(`
  select saga_id as id, number, name, data from trysail.saga_signals
  where saga_id = any ($1::text[]) and number > $2::integer
  order by saga_id, number
`);

const READ_COUNT = 'select mail, cancelled from trysail.sagas where id = $1::text';

/** The history of each of these sagas, in the order of its slots. */
export async function readEntries(db: Queryable, ids: string[]): Promise<Map<string, Entry[]>> {
  const { rows } = await db.query<{ id: string; entry: string }>(READ_ENTRIES, [ids]);
  return groupBy(rows, 'id', ({ entry }) => JSON.parse(entry) as Entry);
}

/** The signals of each of these sagas that are numbered above `after`, oldest first. */
export async function readSent(
  db: Queryable,
  ids: string[],
  after = 0,
): Promise<Map<string, SentSignal[]>> {
  if (ids.length === 0) return new Map();
  const { rows } = await db.query<SentSignal & { id: string }>(READ_SIGNALS, [ids, after]);
  return groupBy(rows, 'id', ({ number, name, data }) => ({
    number,
    name,
    data: data ?? undefined,
  }));
}

/** One saga's signals, with only those numbered above `after`. */
export async function readSignals(db: Queryable, id: string, after: number): Promise<SignalLog> {
  const [row] = (await db.query<{ mail: number; cancelled: string | null }>(READ_COUNT, [id])).rows;
  const count = row?.mail ?? after;
  const signals = (await readSent(db, [id], after)).get(id) ?? [];
  return {
    count,
    cancelled: readJson<string>(row?.cancelled),
    sent: signals.filter(({ number }) => number <= count),
  };
}
