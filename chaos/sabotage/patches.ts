import type { Rule } from '../checker/history.js';

/** A way to break one safeguard in a copy of the source, and what the checker must then report. */
export interface Sabotage {
  name: string;
  file: string;
  /** Text that the file has exactly once. */
  find: string;
  replace: string;
  /** The faults that make this safeguard matter, as for `--only`. */
  faults: string;
  /** Options of the run, in place of the usual. */
  pace?: string[];
  caughtAs: Rule[];
}

export const SABOTAGES: Sabotage[] = [
  {
    // A claim takes any event at or past the cursor, not just the next.
    name: 'cursor-check',
    file: 'src/events/consume/store/claims.ts',
    find: `and sequence = wanted.start - 1
    and coalesce(next_id = wanted.start_id, event_id = wanted.previous_id, true)`,
    replace: 'and sequence < wanted.start',
    faults: 'ledger',
    caughtAs: ['event-out-of-order', 'event-lost', 'balance-below-zero'],
  },
  {
    // A transaction step commits whoever holds the saga now.
    name: 'lease-fence',
    file: 'src/sagas/store/checkpoints.ts',
    find: 'where id = $1::text and token = $2::uuid',
    replace: 'where id = $1::text and $2::uuid is not null',
    faults: 'freeze-process coordinator-1',
    // The worker needs time awake, to have a step in hand when it is next frozen.
    pace: ['--every', '3000', '--seconds', '24'],
    caughtAs: ['saga-wrong-effects'],
  },
  {
    // A COMMIT that was answered with ROLLBACK passes for a commit.
    name: 'commit-tag-check',
    file: 'src/database/session.ts',
    find: 'if (reply.command !== ending.tag) throw this.explainFailure();',
    replace: '',
    faults: 'delay-link',
    caughtAs: ['event-lost'],
  },
  {
    // A request runs although another transaction holds its key.
    name: 'idempotency-lock',
    file: 'src/idempotency/database/queries.ts',
    find: "if (row?.claimed) return 'claimed';",
    replace: "if (row?.claimed || !row?.token) return 'claimed';",
    faults: 'delay-link teller',
    caughtAs: ['transfer-doubled'],
  },
  {
    // A call has the outcome of its last attempt, whatever the earlier ones did.
    name: 'sticky-doubt',
    file: 'src/core/run.ts',
    find: 'return this.doubt || (this.repeats',
    replace: 'return (this.repeats',
    faults: 'lose-reply load>teller',
    caughtAs: ['wrong-outcome'],
  },
];

/** Throws unless the text to replace is there exactly once. */
export function patch(source: string, { name, file, find, replace }: Sabotage): string {
  const parts = source.split(find);
  if (parts.length === 2) return parts.join(replace);
  throw new Error(
    `The patch ${name} matches ${file} ${parts.length - 1} times. Bring it up to date.`,
  );
}
