import { oneOf, oneOrMore, optional, readOptions, withDefault } from '../../core/options.js';
import {
  ABOVE_ALL_IDS,
  type Page,
  pageOf,
  pageSizeRule,
  rowIdRule,
} from '../../database/paging.js';
import type { Database } from '../../database/types.js';
import { nameRule } from '../limits.js';
import { SAGA_STATUSES, type SagaStatus } from '../types.js';
import { tablesVersion } from './tables.js';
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

const listRules = {
  status: withDefault(oneOrMore(oneOf(...SAGA_STATUSES)), SAGA_STATUSES),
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
  if ((await tablesVersion(db)) === 0) return { items: [], next: undefined };
  const values = [name, status, after, limit + 1];
  const { rows } = await db.query<SummaryRow & { cursor: string }>(LIST, values);
  const { items, next } = pageOf(rows, limit, ({ cursor }) => cursor);
  return { items: items.map(toSummary), next };
}
