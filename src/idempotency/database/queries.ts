import { deleteBatch } from '../../background/prune.js';
import { isMarkedBy } from '../../database/begin.js';
import { interval } from '../../database/sql.js';
import { statement } from '../../database/statement.js';
import type { Queryable, Statement } from '../../database/types.js';
import type { Claim, IdempotencyStore, KeyRecord, StoredResponse } from '../store.js';

const after = (milliseconds: string): string =>
  `clock_timestamp() + ${interval(`(${milliseconds})`)}`;

const RECORD =
  'fingerprint, token, lease_until <= clock_timestamp() as lapsed, status, headers, body';

// A row that another transaction has not committed cannot be seen, and inserting beside it would
// wait for that whole request. The advisory lock tells of it at once.
const claimIf = (condition: string): string => `
  with found as (
    select ${RECORD}
    from trysail.idempotency_keys
    where id = $1::text and expires_at > clock_timestamp()
  ), taken as (
    insert into trysail.idempotency_keys as old (id, token, lease_until, expires_at, fingerprint)
    select $1::text, $2::text, ${after('$3::float8')}, ${after('$3::float8 + $4::float8')}, $5::text
    where case
      when exists (select from found) or not ${condition} then false
      else pg_try_advisory_xact_lock(hashtextextended('trysail.idempotency ' || $1::text, 0))
    end
    on conflict (id) do update
    set token = excluded.token, lease_until = excluded.lease_until, expires_at = excluded.expires_at,
        fingerprint = excluded.fingerprint, status = null, headers = null, body = null
    where old.expires_at <= clock_timestamp()
    returning id
  )
  select exists (select from taken) as claimed, found.*
  from (select) as always left join found on true`;

const CLAIM = statement(claimIf('true'));
// Sent with its BEGIN, which saves a round trip.
const CLAIM_AT_BEGIN = statement(claimIf(isMarkedBy('$6')), { harmless: true });

const READ = statement(`
  select ${RECORD}
  from trysail.idempotency_keys
  where id = $1::text and expires_at > clock_timestamp()`);

const TAKE_OVER = statement(`
  update trysail.idempotency_keys
  set token = $2::text, lease_until = ${after('$3::float8')}, expires_at = ${after('$3::float8 + $4::float8')}
  where id = $1::text and token = $5::text and status is null
    and lease_until <= clock_timestamp() and expires_at > clock_timestamp()`);

const RENEW = statement(`
  update trysail.idempotency_keys
  set lease_until = ${after('$3::float8')}, expires_at = ${after('$3::float8 + $4::float8')}
  where id = $1::text and token = $2::text and status is null`);

const COMPLETE = statement(`
  update trysail.idempotency_keys
  set expires_at = ${after('$3::float8')}, status = $4::smallint, headers = $5::json, body = $6::bytea
  where id = $1::text and token = $2::text`);

const RELEASE = statement(`
  delete from trysail.idempotency_keys
  where id = $1::text and token = $2::text and status is null`);

export const PRUNE: Statement = statement(
  deleteBatch('trysail.idempotency_keys', 'expires_at <= now() order by expires_at'),
);

interface Row extends Omit<KeyRecord, 'response'>, Omit<StoredResponse, 'status'> {
  status: number | null;
}

type ClaimRow = Row & { claimed: boolean };

/** The store's statements: each on its own in a database, or all in the transaction that `mark` is the idle timeout of. */
export function keysIn(sql: Queryable, mark?: number): IdempotencyStore {
  const changed = async (...query: Parameters<Queryable['query']>): Promise<boolean> =>
    (await sql.query(...query)).rowCount > 0;

  return {
    async claim(claim) {
      const { fingerprint } = claim;
      const values = [...leaseOf(claim), fingerprint];
      const { rows } = await (mark === undefined
        ? sql.query<ClaimRow>(CLAIM, values)
        : sql.query<ClaimRow>(CLAIM_AT_BEGIN, [...values, mark]));
      const [row] = rows;
      if (row?.claimed) return 'claimed';
      // Neither taken nor seen: someone else is taking it now, for a request that we cannot see yet.
      return row?.token
        ? recordOf(row)
        : { fingerprint, token: '', lapsed: false, response: undefined };
    },

    async read(id) {
      const { rows } = await sql.query<Row>(READ, [id]);
      return rows[0] && recordOf(rows[0]);
    },

    takeOver: (claim, token) => changed(TAKE_OVER, [...leaseOf(claim), token]),

    renew: (claim) => changed(RENEW, leaseOf(claim)),

    complete: ({ id, token, retention }, { status, headers, body }) =>
      changed(COMPLETE, [id, token, retention, status, JSON.stringify(headers), Buffer.from(body)]),

    async release({ id, token }) {
      await sql.query(RELEASE, [id, token]);
    },
  };
}

function leaseOf({ id, token, lease, retention }: Claim): unknown[] {
  return [id, token, lease, retention];
}

function recordOf({ fingerprint, token, lapsed, status, headers, body }: Row): KeyRecord {
  return {
    fingerprint,
    token,
    lapsed,
    response: status === null ? undefined : { status, headers, body },
  };
}
