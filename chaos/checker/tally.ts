import type { Call, History, Posting } from './history.js';

export type Counts = Record<string, number>;

export interface Tally {
  /** Events, transfers and sagas that a service acknowledged, or refused for want of money. */
  operations: Counts;
  /** Those that were checked too, but are not counted: their callers got no such answer. */
  unanswered: Counts;
  /** Signs that the faults met the work at its worst moments. */
  witnessed: Counts;
}

export const LOST_COMMIT = 'postings that committed though the reply to COMMIT was lost';

export function add(counts: Counts, name: string, amount = 1): void {
  counts[name] = (counts[name] ?? 0) + amount;
}

export function total(counts: Counts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

/** Counts each piece of work once, however many calls, attempts or deliveries it took. */
export function tally({ postings, transfers, sagas, final }: History): Tally {
  const result: Tally = { operations: {}, unanswered: {}, witnessed: { [LOST_COMMIT]: 0 } };
  const isAnswer = ({ outcome }: Call): boolean => outcome === 'done' || outcome === 'refused';
  const count = (name: string, calls: Call[], amount = 1): void =>
    add(calls.some(isAnswer) ? result.operations : result.unanswered, name, amount);
  const landed = ({ changes }: Posting): boolean =>
    Object.entries(changes).some(([account, [first]]) =>
      final.ledger[account]?.some((balance, at, all) => balance - (all[at - 1] ?? 0) === first),
    );
  const paid = new Set(final.receipts.map(({ id }) => id));

  for (const posting of postings) {
    count('events', [posting.call], Object.values(posting.changes).flat().length);
    if (posting.call.code === 'COMMIT_UNKNOWN' && landed(posting))
      add(result.witnessed, LOST_COMMIT);
  }
  for (const { id, keys, calls } of transfers) {
    count(`transfers with keys in ${keys}`, calls);
    if (paid.has(id) && !calls.some(isAnswer)) {
      add(result.witnessed, 'transfers that moved money with their callers in doubt');
    }
  }
  for (const { call, expected } of sagas) count(`sagas ${expected.status}`, [call]);
  return result;
}
