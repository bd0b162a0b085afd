import type { TransactionOptions } from '../../database/types.js';

/** Turns rows into one array for each column, as `unnest` takes them. */
export function columns<Row>(rows: readonly Row[], ...names: (keyof Row)[]): unknown[][] {
  return names.map((name) => rows.map((row) => row[name]));
}

/** SQL for a timestamp as milliseconds since 1970, which the driver reads as a number. */
export const milliseconds = (timestamp: string): string =>
  `(extract(epoch from ${timestamp}) * 1000)::float8`;

/** SQL for an interval of so many milliseconds. */
export const interval = (amount: string): string => `${amount}::float8 * interval '1 millisecond'`;

/** Parked rows are read after the cursor's lock is taken, which needs a snapshot for each statement. */
export const READ_COMMITTED = { isolation: 'read committed' } as const satisfies TransactionOptions;

const LONGEST_NOTE = 2000;

/** Makes an error's message fit for a `text` column. */
export function storable(note: string): string {
  return note.slice(0, LONGEST_NOTE).replaceAll('\0', '\ufffd');
}
