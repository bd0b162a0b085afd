import { readJson } from '../../core/json.js';
import { interval } from '../../database/sql.js';
import type { Queryable } from '../../database/types.js';
import type { SagaState } from '../replay/machine.js';
import type { StoredError } from '../stored-error.js';
import type { Lease } from './checkpoints.js';
import { readEntries, readSignals } from './histories.js';

/** A saga that a worker has just taken. */
export interface Claimed extends SagaState, Lease {
  name: string;
  version: number;
  /** Whether its last owner's lease ran out. */
  wasOrphaned: boolean;
}

/** What a worker can take. */
export interface ClaimRequest {
  definitions: readonly { name: string; version: number }[];
  /** The ids that it is already running, which it must not take from itself after an outage. */
  held: string[];
  most: number;
  owner: string;
  hold: number;
  now: number;
  /** No saga is due before this. */
  floor: number;
}

// None of these is prepared: a plan kept from when the table was small would go on scanning it all.
const CLAIM = `
  with due as (
    select found.id, found.lease_until is not null as was_orphaned
    from unnest($1::text[], $2::integer[]) as known (name, version), lateral (
      select id, wake_at, lease_until from trysail.sagas
      where name = known.name and version = known.version
        and wake_at between to_timestamp($8::float8 / 1000) and to_timestamp($3::float8 / 1000)
        and (lease_until is null or lease_until < now())
        and id <> all ($4::text[])
      order by wake_at
      limit $5::integer
      for no key update skip locked
    ) found
    order by was_orphaned desc, found.wake_at
    limit $5::integer
  )
  update trysail.sagas saga set
    token = gen_random_uuid(), revision = 0, owner = $6::text,
    lease_until = now() + ${interval('$7')},
    status = case when status = 'waiting' then 'running' else status end
  from due
  where saga.id = due.id and saga.id = any (array(select id from due))
  returning saga.id, token::text, name, version, nonce::text, input, traceparent, committed, cause,
            cancelled, mail, was_orphaned
`;

const RENEW = `
  update trysail.sagas set lease_until = now() + ${interval('$3')}
  where id = any (array(
    select id from trysail.sagas
    where id = any ($1::text[]) and token = any ($2::uuid[]) and lease_until is not null
    for no key update skip locked
  ))
`;

const READ_LEASES = `
  select token::text, mail from trysail.sagas where id = any ($1::text[])
`;

// The token stays, so a transaction that is still committing may land: the next claim waits for it.
const EXPIRE = `
  update trysail.sagas set lease_until = now()
  where id = (
    select id from trysail.sagas
    where id = $1::text and token = $2::uuid and lease_until is not null
    for no key update skip locked
  )
`;

interface ClaimedRow extends Lease {
  name: string;
  version: number;
  nonce: string;
  input: string | null;
  traceparent: string | null;
  committed: boolean;
  cause: string | null;
  cancelled: string | null;
  mail: number;
  was_orphaned: boolean;
}

/** Takes the sagas that have been due the longest. */
export async function claimSagas(db: Queryable, request: ClaimRequest): Promise<Claimed[]> {
  const { definitions, now, held, most, owner, hold, floor } = request;
  const { rows } = await db.query<ClaimedRow>(CLAIM, [
    definitions.map(({ name }) => name),
    definitions.map(({ version }) => version),
    now,
    held,
    most,
    owner,
    hold,
    floor,
  ]);
  if (rows.length === 0) return [];
  // These are separate statements, since the claim's snapshot may be older than the last checkpoint.
  const entries = await readEntries(
    db,
    rows.map(({ id }) => id),
  );
  const signals = await readSignals(
    db,
    rows.filter(({ mail }) => mail > 0).map(({ id }) => id),
  );
  return rows.map(({ cancelled, was_orphaned: wasOrphaned, ...row }) => ({
    ...row,
    wasOrphaned,
    input: row.input ?? undefined,
    traceparent: row.traceparent ?? undefined,
    cause: readJson<StoredError>(row.cause),
    entries: entries.get(row.id) ?? [],
    mail: {
      count: row.mail,
      cancelled: readJson<string>(cancelled),
      signals: signals.get(row.id)?.filter(({ number }) => number <= row.mail) ?? [],
    },
  }));
}

/** Extends leases by `hold` milliseconds from now. */
export async function renewLeases(db: Queryable, leases: Lease[], hold: number): Promise<void> {
  await db.query(RENEW, [leases.map(({ id }) => id), leases.map(({ token }) => token), hold]);
}

/** How much mail each saga has, by the token that now holds it. */
export async function readLeases(db: Queryable, leases: Lease[]): Promise<Map<string, number>> {
  const ids = leases.map(({ id }) => id);
  const { rows } = await db.query<{ token: string; mail: number }>(READ_LEASES, [ids]);
  return new Map(rows.map(({ token, mail }) => [token, mail]));
}

/** Ends a lease now, so that the next worker need not wait for it to run out. */
export async function expireLease(db: Queryable, { id, token }: Lease): Promise<void> {
  await db.query(EXPIRE, [id, token]);
}
