import { groupBy } from '../../core/group-by.js';
import { readJson } from '../../core/json.js';
import type { Queryable } from '../../database/types.js';
import type { Entry } from '../replay/history.js';
import type { Mail, SentSignal } from '../replay/inbox.js';

const READ_ENTRIES = `
  select saga_id as id, entry from trysail.saga_steps
  where saga_id = any ($1::text[])
  order by saga_id, slot
`;

const READ_SIGNALS = `
  select saga_id as id, number, name, data from trysail.saga_signals
  where saga_id = any ($1::text[]) and number > $2::integer
  order by saga_id, number
`;

const READ_MAIL = 'select mail, cancelled from trysail.sagas where id = $1::text';

/** The history of each of these sagas, in the order of its slots. */
export async function readEntries(db: Queryable, ids: string[]): Promise<Map<string, Entry[]>> {
  const { rows } = await db.query<{ id: string; entry: string }>(READ_ENTRIES, [ids]);
  return groupBy(rows, 'id', ({ entry }) => JSON.parse(entry) as Entry);
}

/** The signals of each of these sagas that are numbered above `after`, oldest first. */
export async function readSignals(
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

/** One saga's mail, with the signals numbered above `after`. */
export async function readMail(db: Queryable, id: string, after: number): Promise<Mail> {
  const [row] = (await db.query<{ mail: number; cancelled: string | null }>(READ_MAIL, [id])).rows;
  const count = row?.mail ?? after;
  const signals = (await readSignals(db, [id], after)).get(id) ?? [];
  return {
    count,
    cancelled: readJson<string>(row?.cancelled),
    signals: signals.filter(({ number }) => number <= count),
  };
}
