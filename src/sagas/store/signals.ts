import type { Queryable } from '../../database/types.js';
import { notFoundError, SagaError } from '../errors.js';
import { MAX_SIGNALS } from '../limits.js';

// These go through callers' ORMs as well, so they take and give only text.
// The earlier of a saga's creation and now is in the past on whichever clock the workers keep.
const SEND_SIGNAL = `
  with saga as (
    select id, mail, finished_at is not null as has_ended from trysail.sagas
    where id = $1::text
    for no key update
  ), sent as (
    insert into trysail.saga_signals (saga_id, number, name, key, data)
    select id, mail + 1, $2::text, $3::text, $4::text from saga
    where not has_ended and mail < ${MAX_SIGNALS}
    on conflict (saga_id, key) do nothing
    returning number
  ), woken as (
    update trysail.sagas set
      mail = sent.number, updated_at = now(),
      wake_at = case when status = 'stuck' or lease_until is not null then wake_at
                     else least(wake_at, created_at, now()) end
    from sent where id = $1::text
  )
  select case when exists (select from sent) then 'sent'
              when not has_ended and mail >= ${MAX_SIGNALS} then 'full'
              else 'dropped' end as fate
  from saga
`;

const CANCEL = `
  with saga as (
    select id, status, committed or status = 'completed' as is_too_late,
           cancelled is not null or cause is not null as has_turned_back
    from trysail.sagas
    where id = $1::text
    for no key update
  ), cancelled as (
    update trysail.sagas target set
      cancelled = $2::text, mail = mail + 1, updated_at = now(), problem = null,
      wake_at = case when lease_until is not null then wake_at else least(wake_at, created_at, now()) end,
      token = case when lease_until is not null then token end,
      status = case when lease_until is not null then target.status else 'compensating' end
    from saga
    where target.id = saga.id and not is_too_late and not has_turned_back
  )
  select is_too_late::text as "isTooLate" from saga
`;

/** A signal on its way. */
export interface NewSignal {
  name: string;
  key: string | undefined;
  /** As JSON. */
  data: string | undefined;
}

/** Stores a signal and makes its saga due. False if the saga has ended, or had this key before. */
export async function insertSignal(on: Queryable, id: string, signal: NewSignal): Promise<boolean> {
  const { name, key = null, data = null } = signal;
  const [row] = (await on.query<{ fate: string }>(SEND_SIGNAL, [id, name, key, data])).rows;
  if (!row) throw notFoundError(id);
  if (row.fate !== 'full') return row.fate === 'sent';
  throw new SagaError(id, `has had ${MAX_SIGNALS} signals, the most that one saga takes.`, {
    code: 'TOO_MANY_SIGNALS',
    outcome: 'refused',
  });
}

/** Marks a saga as cancelled and makes it due. False if it has completed or committed. */
export async function markCancelled(on: Queryable, id: string, reason: string): Promise<boolean> {
  const [row] = (await on.query<{ isTooLate: string }>(CANCEL, [id, JSON.stringify(reason)])).rows;
  if (!row) throw notFoundError(id);
  return row.isTooLate === 'false';
}

const READ_IDENTITY = 'select name, version::text from trysail.sagas where id = $1::text';

/** The name and version that a saga runs, if it exists. */
export async function readIdentity(
  on: Queryable,
  id: string,
): Promise<{ name: string; version: number } | undefined> {
  const [row] = (await on.query<{ name: string; version: string }>(READ_IDENTITY, [id])).rows;
  return row && { name: row.name, version: Number(row.version) };
}
