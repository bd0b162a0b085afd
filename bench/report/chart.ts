import { advantage, type Row } from '../harness.js';

const [WIDTH, LABELS, PLOT, LINE, TOP] = [1000, 560, 390, 20, 52];
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32];

const escaped = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('`', '');
const x = (ratio: number): number =>
  Math.round(LABELS + (PLOT * Math.log2(Math.min(40, Math.max(0.25, ratio)) / 0.25)) / 7.4);

/** A bar from 1x for each ratio that has a target, on a log scale, with a tick at the target. */
export function chart(rows: Row[]): string {
  const bars = rows.flatMap((row) =>
    Object.entries(row.targets ?? {}).map(([peer, target]) => ({
      work: row.work,
      peer,
      target,
      ratio: advantage(row, peer),
    })),
  );
  const height = TOP + bars.length * LINE + 10;
  const grid = TICKS.map(
    (tick) =>
      `<path d="M${x(tick)} ${TOP - 4}V${height - 8}" stroke="${tick === 1 ? '#57606a' : '#e4e7eb'}"/>` +
      `<text x="${x(tick)}" y="${TOP - 10}" text-anchor="middle" fill="#57606a">${tick}x</text>`,
  );
  const marks = bars.map(({ work, peer, target, ratio }, index) => {
    const y = TOP + index * LINE;
    const [left, right] = [Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    const clip = (text: string, length: number): string =>
      escaped(text.length > length ? `${text.slice(0, length - 1)}…` : text);
    return (
      `<text x="${LABELS - 12}" y="${y + 13}" text-anchor="end">${clip(work, 56)} <tspan fill="#57606a">· ${clip(peer, 32)}</tspan></text>` +
      `<rect x="${left}" y="${y + 3}" width="${right - left}" height="12" fill="${ratio >= target ? '#1f7a8c' : '#d9822b'}"/>` +
      `<path d="M${x(target)} ${y}v18" stroke="#1f2328" stroke-width="2"/>` +
      `<text x="${Math.max(right, x(target)) + 6}" y="${y + 13}">${Number(ratio.toPrecision(3))}x</text>`
    );
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`,
    `<title>Benchmark ratios</title><rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    '<text x="12" y="20" font-size="14">How many times better Trysail did. The black tick is the target; orange bars miss it.</text>',
    ...grid,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
