import { startTable } from '../support/table.js';
import type { Pressure } from './faults.js';
import { type Experience, PATIENCE_MS } from './load.js';

/** One caller's part in one phase. */
export interface Result extends Experience, Pressure {
  caller: string;
  seconds: number;
}

/** Never rounds a loss up to 100%, nor something down to 0%. */
function share(part: number, whole: number): string {
  const percent = whole === 0 ? 0 : (100 * part) / whole;
  return `${percent > 99 ? Math.floor(percent) : Math.ceil(percent)}%`;
}

/** Prints the headings, and returns the function that prints each phase under them. */
export function startReport(): (phase: string, results: Result[]) => void {
  const print = startTable(
    ['Analytics is', 'Caller', 'Answered', 'Degraded', 'p99', 'Open sockets', 'Load on analytics'],
    [12, 11, 0, 0, 8],
  );
  return (phase, results) => {
    for (const [index, result] of results.entries()) {
      print([
        index === 0 ? phase : '',
        result.caller,
        share(result.answered, result.searches),
        share(result.degraded, result.searches),
        Number.isFinite(result.p99) ? `${Math.ceil(result.p99)} ms` : `${PATIENCE_MS}+ ms`,
        result.sockets,
        `${Math.round(result.requests / result.seconds)}/s`,
      ]);
    }
  };
}
