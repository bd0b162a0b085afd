type Cell = string | number;

/** Lines up cells that begin with a digit on the right, and the rest on the left. */
function formatRow(cells: Cell[], widths: number[]): string {
  const padded = cells.map(String).map((cell, column) => {
    const width = widths[column] ?? 0;
    return /^-?\d/.test(cell) ? cell.padStart(width) : cell.padEnd(width);
  });
  return `  ${padded.join('  ')}`.trimEnd();
}

/**
 * Prints a table's headings now, and returns a function that prints a row, for results that arrive
 * one by one. Each column is as wide as its heading, or as its entry in `widths`.
 */
export function startTable(headings: string[], widths: number[] = []): (row: Cell[]) => void {
  const fitted = headings.map((heading, column) => Math.max(heading.length, widths[column] ?? 0));
  const print = (row: Cell[]): void => console.log(formatRow(row, fitted));
  print(headings);
  print(fitted.map((width) => '-'.repeat(width)));
  return print;
}

/** Prints a whole table, with columns as wide as their contents. */
export function printTable(headings: string[], rows: Cell[][]): void {
  const widths = headings.map((_, column) =>
    Math.max(...rows.map((row) => String(row[column] ?? '').length)),
  );
  rows.forEach(startTable(headings, widths));
}
