/**
 * One field of many rows, as a JSON array for `elements`, or null if no row has it. Text is all
 * that every ORM can send, and a column that is left out costs the server nothing.
 */
export function jsonColumn<Row>(rows: readonly Row[], field: keyof Row): string | null {
  const values = rows.map((row) => row[field]);
  return values.some((value) => value !== undefined) ? JSON.stringify(values) : null;
}

/** SQL for the rows that these `jsonColumn`s make side by side. */
export const elements = (...columns: string[]): string =>
  `rows from (${columns.map((column) => `json_array_elements_text(${column}::text::json)`).join(', ')})`;
