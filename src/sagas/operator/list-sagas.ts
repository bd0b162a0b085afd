import { oneOf, optional, type Rule, readOptions, withDefault } from '../../core/options.js';
import {
  ABOVE_ALL_IDS,
  type Page,
  pageOf,
  pageSizeRule,
  rowIdRule,
} from '../../database/paging.js';
import { count } from '../../database/sql.js';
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
export type SagaPage = Page<SagaSummary>;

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

const statusRule = oneOf(...SAGA_STATUSES);
const statusesRule: Rule<SagaStatus[]> = (value, label) =>
  [...new Set([value].flat())].map((status) => statusRule(status, label));

const listRules = {
  status: withDefault(statusesRule, SAGA_STATUSES),
  name: optional(nameRule),
  limit: withDefault(pageSizeRule, 50),
  after: rowIdRule,
};

/** Lists sagas, newest first, a page at a time. */
export async function listSagas(db: Database, options?: ListSagasOptions): Promise<SagaPage> {
  const {
    status,
    name,
    limit,
    after = ABOVE_ALL_IDS,
  } = readOptions('listSagas', options, listRules);
  await db.ensure(sagasSchema);
  const values = [name, status, after, limit + 1];
  const { rows } = await db.query<SummaryRow & { cursor: string }>(LIST, values);
  const { items, next } = pageOf(rows, limit, ({ cursor }) => cursor);
  return { items: items.map(toSummary), next };
}

/** Counts every saga that is kept. It reads a whole index, so ask every few seconds at most. */
export async function countSagas(db: Database): Promise<SagaCounts> {
  await db.ensure(sagasSchema);
  const { rows: groups } = await db.query<SagaCounts['groups'][number]>(COUNT);
  const overdue = await count(db, COUNT_OVERDUE);
  const byStatus = Object.fromEntries(
    SAGA_STATUSES.map((status) => [status, 0]),
  ) as SagaCounts['byStatus'];
  for (const group of groups) byStatus[group.status] += group.count;
  return { byStatus, groups, overdue };
}
