import { UsageError } from '../../core/errors.js';
import { readJson } from '../../core/json.js';
import { oneOf, oneOrMore, optional, readOptions, text, withDefault } from '../../core/options.js';
import { show } from '../../core/show.js';
import { nameRule } from '../../database/names.js';
import { limitRule, type Page, pageOf } from '../../database/paging.js';
import { withoutNulls } from '../../database/sql.js';
import type { Database } from '../../database/types.js';
import { JOB_STATUSES, type JobStatus } from '../types.js';
import { filterRules, filterValues, PASSES_FILTER, readByIndex, readNames } from './tables.js';
import type { JobSummary, ListJobsOptions } from './types.js';

/** Jobs of one status that one index has in order, so a page costs the same however many there are. */
interface Section {
  status: JobStatus;
  /** Reads a page from the start, or with `isAfter` from the position in $5 and on. */
  sql: (isAfter: boolean) => string;
}

function section(status: JobStatus, which: string, order: string[], isDescending = false): Section {
  const [direction, beyond] = isDescending ? ['desc', '<'] : ['asc', '>'];
  const position = order.map((_, index) => `$${index + 5}`).join();
  const sql = (isAfter: boolean): string => `
    select name, id, nullif(key, '') as key, status, attempts, error, created_at as "createdAt",
      run_at as "runAt", finished_at as "finishedAt", json_build_array(${order.join()})::text as position
    from trysail.jobs
    where ${PASSES_FILTER} and status = '${status}' and ${which}
      ${isAfter ? `and (${order.join()}) ${beyond} (${position})` : ''}
    order by ${order.map((column) => `jobs.${column} ${direction}`).join()}
    limit $4`;
  return { status, sql };
}

const ended = (status: JobStatus): Section =>
  section(status, 'finished_at is not null', ['finished_at', 'number'], true);

const SECTIONS = [
  ended('unknown'),
  ended('failed'),
  section('running', 'wake_at is not null', ['number']),
  section('waiting', 'wake_at is null', ['priority', 'key', 'number']),
  section('waiting', 'wake_at is not null', ['wake_at', 'number']),
  ended('cancelled'),
  ended('completed'),
];

/** Where a page ended: its section, the job's name, and the values that the section is ordered by. */
type Place = [section: number, name: string, ...position: (string | number)[]];

function placeRule(value: unknown, label: string): Place {
  const written = Buffer.from(text(value, label), 'base64url').toString();
  try {
    const place = JSON.parse(written) as Place;
    if (SECTIONS[place[0]] && place.length > 2) return place;
  } catch {
    // It is refused below.
  }
  throw new UsageError(`${label} must be the next of a page of jobs, not ${show(value)}.`);
}

const rules = {
  ...filterRules,
  name: optional(nameRule),
  status: withDefault(oneOrMore(oneOf(...JOB_STATUSES)), JOB_STATUSES),
  limit: limitRule,
  after: optional(placeRule),
};

type Row = Omit<JobSummary, 'error'> & { error?: string; position: string };

/**
 * Lists jobs a page at a time: unknown, failed, running, waiting, cancelled and then completed, each
 * by name. Of those that have ended, the latest come first.
 */
export async function listJobs(db: Database, options?: ListJobsOptions): Promise<Page<JobSummary>> {
  const chosen = readOptions('listJobs', options, rules);
  const { limit, after: [lastSection, lastName, ...lastPosition] = [0, ''] } = chosen;
  const names = (await readNames('listJobs', db)).filter((name) => name === (chosen.name ?? name));
  const found: { job: JobSummary; place: Place }[] = [];
  for (const [index, { status, sql }] of SECTIONS.entries()) {
    if (index < lastSection || !chosen.status.includes(status)) continue;
    for (const name of names) {
      const order = index > lastSection ? 1 : Buffer.from(name).compare(Buffer.from(lastName));
      if (order < 0 || found.length > limit) continue;
      const values = [...filterValues(name, chosen), limit + 1 - found.length];
      if (order === 0) values.push(...lastPosition);
      const { rows } = await readByIndex(db, (tx) => tx.query<Row>(sql(order === 0), values));
      for (const { position, error, ...job } of rows.map(withoutNulls)) {
        const place: Place = [index, name, ...(JSON.parse(position) as string[])];
        found.push({ job: { ...job, error: readJson(error) }, place });
      }
    }
  }
  const { items, next } = pageOf(found, limit, ({ place }) =>
    Buffer.from(JSON.stringify(place)).toString('base64url'),
  );
  return { items: items.map(({ job }) => job), next };
}
