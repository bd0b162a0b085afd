import { writeJson } from '../../core/json.js';
import { show } from '../../core/show.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Transaction } from '../../database/types.js';

const MAX_STATE_BYTES = 16_000_000;
const THIS_ROW = 'stream = $1::text and name = $2::text and key = $3::text';

const selectOne = statement(`select value from trysail.replica_rows where ${THIS_ROW} for update`);

const selectMany = statement(`
  select wanted.key, found.value
  from unnest($3::text[]) as wanted (key),
  lateral (
    select value from trysail.replica_rows
    where stream = $1::text and name = $2::text and key = wanted.key
    limit 1
  ) found`);

const upsert = statement(`
  insert into trysail.replica_rows (stream, name, key, value)
  values ($1::text, $2::text, $3::text, $4::json)
  on conflict (stream, name, key) do update set value = excluded.value`);

const remove = statement(`delete from trysail.replica_rows where ${THIS_ROW}`);

/** One replica's rows. */
export class Rows<State> {
  constructor(
    private readonly stream: string,
    private readonly name: string,
  ) {}

  async lock(tx: Transaction, key: string): Promise<State | undefined> {
    const { rows } = await tx.query<{ value: State }>(selectOne, [this.stream, this.name, key]);
    return rows[0]?.value;
  }

  async read(db: Queryable, keys: readonly string[]): Promise<Map<string, State>> {
    const values = [this.stream, this.name, keys];
    const { rows } = await db.query<{ key: string; value: State }>(selectMany, values);
    return new Map(rows.map(({ key, value }) => [key, value]));
  }

  /** Stores a key's state, or deletes its row if there is none. */
  write(tx: Transaction, key: string, state: State | null | undefined): void {
    const row = [this.stream, this.name, key];
    if (state == null) return tx.queue(remove, row);
    tx.queue(upsert, [...row, writeJson(state, `The state of ${show(key)}`, MAX_STATE_BYTES)]);
  }
}
