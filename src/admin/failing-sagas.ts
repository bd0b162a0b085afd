import { readJson } from '../core/json.js';
import type { StoredError } from '../core/stored-error.js';
import type { Database } from '../database/types.js';
import type { SagaCounts } from '../sagas/operator/count-sagas.js';
import type { Entry } from '../sagas/replay/history.js';

/** Sagas of one name that were compensated because a step gave up, with none completed since. */
export interface FailureStreak {
  /** The sagas' name. */
  saga: string;
  /** Counted among the newest 50 that were compensated in the last hour. */
  count: number;
  /** The id of the newest, which the rest describes. */
  id: string;
  step: string;
  error: StoredError | undefined;
}

// No index orders one name's sagas by their end, so the newest by their start stand in for them.
const newest = (status: string): string => `
  select id, number, cause, cancelled, finished_at from trysail.sagas
  where name = named.saga and status = '${status}'
  order by number desc limit 50`;

// An entry is not cast to JSON here, since it may hold an escaped NUL.
const COMPENSATED = `
  select saga, id, cause, array(
    select entry from trysail.saga_steps
    where saga_id = id and entry like '%"state":"failed"%' order by slot
  ) as entries
  from unnest($1::text[]) as named (saga), lateral (${newest('compensated')}) compensated
  where cancelled is null and finished_at > greatest(
    now() - interval '1 hour', (select max(finished_at) from (${newest('completed')}) completed)
  )
  order by saga, number`;

interface Row {
  saga: string;
  id: string;
  cause: string | null;
  entries: string[];
}

/** A saga that was refused or cancelled neither adds to a streak nor ends it. */
export async function readFailureStreaks(
  db: Database,
  { groups }: SagaCounts,
): Promise<FailureStreak[]> {
  const names = new Set(
    groups.flatMap(({ name, status }) => (status === 'compensated' ? name : [])),
  );
  const streaks = new Map<string, FailureStreak>();
  for (const row of (await db.query<Row>(COMPENSATED, [[...names]])).rows) {
    const { saga, id } = row;
    const culprit = culpritOf(row);
    const count = 1 + (streaks.get(saga)?.count ?? 0);
    if (culprit) streaks.set(saga, { saga, count, id, step: culprit.name, error: culprit.error });
  }
  return [...streaks.values()];
}

/** The step that gave up. The cause names none if the body threw a refusal of its own in its place. */
function culpritOf({ cause, entries }: Row): Entry | undefined {
  const step = readJson<StoredError>(cause)?.step;
  return entries
    .map((entry) => JSON.parse(entry) as Entry)
    .filter(({ kind }) => kind === 'step' || kind === 'transaction')
    .find(({ name, outcome }) => outcome !== 'refused' && (step ?? name) === name);
}
