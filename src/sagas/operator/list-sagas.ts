import { oneOf, optional, type Rule, readOptions, rule, withDefault } from '../../core/options.js';
import type { Database } from '../../database/types.js';
import { nameRule } from '../limits.js';
import { sagasSchema } from '../store/schema.js';
import { SAGA_STATUSES, type SagaStatus } from '../types.js';
import { type SagaSummary, SUMMARY_COLUMNS, type SummaryRow, toSummary } from './views.js';

/** Which sagas to list. */
export interface ListSagasOptions {
  /** Default: all. */
  status?: SagaStatus | readonly SagaStatus[] | undefined;
  /** Default: all. */
  name?: string | undefined;
  /** From 1 to 1,000. Default: 50. */
  limit?: number | undefined;
  /** The `next` of the page before. Default: the first page. */
  after?: string | undefined;
}

/** One page of sagas, newest first. */
export interface SagaPage {
  items: SagaSummary[];
  /** Pass it as `after` for the next page. It is `undefined` on the last. */
  next: string | undefined;
}

/** How many sagas there are. */
export interface SagaCounts {
  byStatus: Record<SagaStatus, number>;
  /** By name, version and status, leaving out the zeros. */
  groups: { name: string; version: number; status: SagaStatus; count: number }[];
  /** Sagas due for over a minute that no worker has taken: none has their version, or all are full. */
  overdue: number;
}

// Steps from name to name in the index, then reads a page from each name and status. One index so
// serves every filter, and a page costs the same however many rows there are.
const LIST = `
  with recursive names (name) as (
    select coalesce($1::text collate "C", (select min(name) from trysail.sagas))
    union all
    select (select min(name) from trysail.sagas where name > names.name)
    from names where names.name is not null and $1::text is null
  )
  select page.*, page.number::text as cursor
  from names, unnest($2::text[]) as wanted (status), lateral (
    select ${SUMMARY_COLUMNS}, number from trysail.sagas saga
    where saga.name = names.name and saga.status = wanted.status and number < $3::bigint
    order by number desc
    limit $4::integer
  ) page
  order by page.number desc
  limit $4::integer
`;

const COUNT = `
  select name, version, status, count(*)::float8 as count from trysail.sagas
  group by name, status, version
  order by name, version, status
`;

const COUNT_OVERDUE = `
  select count(*)::float8 as count from trysail.sagas
  where wake_at < now() and greatest(wake_at, updated_at, lease_until) < now() - interval '1 minute'
`;

const MOST_LISTED = 1000;
const BEFORE_ALL = String(2n ** 63n - 1n);

const statusRule = oneOf(...SAGA_STATUSES);
const statusesRule: Rule<SagaStatus[]> = (value, label) =>
  [...new Set([value].flat())].map((status) => statusRule(status, label));

const listRules = {
  status: withDefault(statusesRule, SAGA_STATUSES),
  name: optional(nameRule),
  limit: withDefault(
    rule<number>(
      `a whole number from 1 to ${MOST_LISTED}`,
      (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= MOST_LISTED,
    ),
    50,
  ),
  after: optional(
    rule<string>("a page's next", (value) => typeof value === 'string' && /^\d{1,18}$/.test(value)),
  ),
};

/** Lists sagas, newest first, a page at a time. */
export async function listSagas(db: Database, options?: ListSagasOptions): Promise<SagaPage> {
  const { status, name, limit, after = BEFORE_ALL } = readOptions('listSagas', options, listRules);
  await db.ensure(sagasSchema);
  const values = [name, status, after, limit + 1];
  const { rows } = await db.query<SummaryRow & { cursor: string }>(LIST, values);
  const next = rows.length > limit ? rows[limit - 1]?.cursor : undefined;
  return { items: rows.slice(0, limit).map(toSummary), next };
}

/** Counts every saga that is kept. It reads a whole index, so ask every few seconds at most. */
export async function countSagas(db: Database): Promise<SagaCounts> {
  await db.ensure(sagasSchema);
  const { rows: groups } = await db.query<SagaCounts['groups'][number]>(COUNT);
  const { rows } = await db.query<{ count: number }>(COUNT_OVERDUE);
  const byStatus = Object.fromEntries(
    SAGA_STATUSES.map((status) => [status, 0]),
  ) as SagaCounts['byStatus'];
  for (const { status, count } of groups) byStatus[status] += count;
  return { byStatus, groups, overdue: rows[0]?.count ?? 0 };
}
