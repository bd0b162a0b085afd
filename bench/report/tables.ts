import { advantage, figureText, type Row } from '../harness.js';

/** One row of results, in each setting that it was run in. The first is always there. */
export type Runs = [Row, ...(Row | undefined)[]];

const ratioText = (ratio: number): string => `${Number(ratio.toPrecision(3))}x`;
const ownFigure = (row: Row): string =>
  figureText(Object.values(row.figures)[0] ?? Number.NaN, row.unit);
const peersOf = (row: Row): string[] => Object.keys(row.figures).slice(1);
const line = (...cells: string[]): string => `| ${cells.join(' | ')} |`;

/** The ratio in each setting, in bold where it misses its target. */
function ratios(runs: Runs, peer: string): string[] {
  return runs.map((row) => {
    const ratio = row ? advantage(row, peer) : Number.NaN;
    if (!Number.isFinite(ratio)) return '';
    return ratio < (row?.targets?.[peer] ?? 0) ? `**${ratioText(ratio)}**` : ratioText(ratio);
  });
}

/** The figures in the first setting, and the ratios in all. Work with no peer has its figure in each. */
export function resultsTable(settings: string[], all: Runs[]): string {
  const lines = all.flatMap((runs) => {
    const [row, ...others] = runs;
    if (peersOf(row).length === 0) {
      return line(
        row.work,
        ownFigure(row),
        '',
        '',
        '',
        '',
        ...others.map((other) => (other ? ownFigure(other) : '')),
      );
    }
    return peersOf(row).map((peer, index) => {
      const start = index === 0 ? [row.work, ownFigure(row)] : ['', ''];
      const target = row.targets?.[peer];
      const theirs = figureText(row.figures[peer] ?? Number.NaN, row.unit);
      return line(...start, peer, theirs, target ? ratioText(target) : '', ...ratios(runs, peer));
    });
  });
  return [
    line('Work', 'Trysail', 'Beside', 'Its figure', 'Target', ...settings),
    `|---|--:|---|--:|--:|${'--:|'.repeat(settings.length)}`,
    ...lines,
  ].join('\n');
}
