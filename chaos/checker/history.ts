// What a fault run records. It is plain JSON, and all times are milliseconds on the load's own clock.

/** One call by the load, as its caller saw it. */
export interface Call {
  started: number;
  /** The time that it was allowed. */
  limit: number;
  /** Missing, with `outcome`, if it never came back. */
  ended?: number;
  outcome?: 'done' | 'refused' | 'not-run' | 'unknown';
  /** The `code` in an error's body. */
  code?: string | undefined;
  /** The number that the service gave to the work. */
  receipt?: number | undefined;
}

/** Events published in one transaction. No account is ever changed twice by the same amount. */
export interface Posting {
  changes: Record<string, number[]>;
  call: Call;
}

export interface TransferOrder {
  id: number;
  from: number;
  to: number;
  amount: number;
}

/** A transfer, and each call that asked for it under its one key. */
export interface Transfer extends TransferOrder {
  keys: 'postgres' | 'redis';
  calls: Call[];
}

/** A request to start a saga, with how it must end and the effects that it must leave. */
export interface SagaStart {
  id: number;
  expected: { status: 'completed' | 'compensated'; effects: string[] };
  call: Call;
}

/** A time for which the load's own event loop did not run. */
export interface Stall {
  from: number;
  to: number;
}

/** The calls, as the load writes them down. */
export interface Calls {
  postings: Posting[];
  transfers: Transfer[];
  sagas: SagaStart[];
  stalls: Stall[];
}

/** What plain SQL found in the databases at the end. */
export interface FinalState {
  /** Every balance that each account has had, in order. */
  ledger: Record<string, number[]>;
  /** Each row that a transfer's handler wrote, with the payer's balance after it. */
  receipts: { id: number; receipt: number; left: number }[];
  /** By wallet number. */
  wallets: number[];
  sagaStatuses: Record<number, string>;
  sagaEffects: { id: number; effect: string }[];
}

export interface History extends Calls {
  openingBalance: number;
  final: FinalState;
  /** What was still waiting when the time to drain ran out, with how much of it. */
  undrained: Record<string, number>;
  /** Each process that ended by itself after it had started. */
  crashes: string[];
}

export type Rule =
  | 'event-lost'
  | 'event-doubled'
  | 'event-out-of-order'
  | 'event-unasked'
  | 'transfer-lost'
  | 'transfer-doubled'
  | 'transfer-unasked'
  | 'wrong-outcome'
  | 'wrong-receipt'
  | 'wrong-balance'
  | 'balance-below-zero'
  | 'saga-lost'
  | 'saga-unfinished'
  | 'saga-wrong-ending'
  | 'saga-wrong-effects'
  | 'saga-unasked'
  | 'deadline-passed'
  | 'not-drained'
  | 'process-crashed'
  | 'still-growing';

export interface Violation {
  rule: Rule;
  detail: string;
}

/** Whether its caller was told that nothing had happened. */
export function wasDenied({ outcome }: Call): boolean {
  return outcome === 'refused' || outcome === 'not-run';
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
