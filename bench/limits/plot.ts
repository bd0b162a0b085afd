import { mkdirSync, writeFileSync } from 'node:fs';

export interface Series {
  name: string;
  color: string;
  dashed?: boolean;
  /** Seconds and a value. The line breaks where a value is NaN. */
  points: [number, number][];
}

export interface Panel {
  title: string;
  /** The top of the axis, which is marked in quarters. */
  top: number;
  series: Series[];
}

export interface Plot {
  title: string;
  phases: { seconds: number; label: string }[];
  panels: Panel[];
}

const WIDTH = 760;
const LEFT = 56;
const RIGHT = WIDTH - 20;
const HEADER = 62;
const PANEL = 170;
const AXIS = 120;

const text = (x: number, y: number, content: string | number, more = ''): string =>
  `<text x="${x.toFixed(0)}" y="${y.toFixed(0)}" ${more}>${content}</text>`;

/** Writes panels over one time axis to `docs/images/NAME.svg`. */
export function writePlot(name: string, { title, phases, panels }: Plot): void {
  const duration = phases.reduce((sum, { seconds }) => sum + seconds, 0);
  const xOf = (seconds: number): number => LEFT + (seconds / duration) * (RIGHT - LEFT);
  const bottom = HEADER + panels.length * PANEL - 20;
  const parts = [text(LEFT, 24, title, 'font-size="15" font-weight="bold"')];

  let from = 0;
  for (const [index, { seconds, label }] of phases.entries()) {
    const box = `x="${xOf(from).toFixed(0)}" y="36" width="${(xOf(seconds) - LEFT).toFixed(0)}" height="${bottom - 36}"`;
    if (index % 2 === 1) parts.push(`<rect ${box} fill="#f3f4f6"/>`);
    parts.push(text(xOf(from + seconds / 2), 52, label, 'text-anchor="middle" fill="#57606a"'));
    from += seconds;
    parts.push(text(xOf(from), bottom + 18, `${from} s`, 'text-anchor="middle"'));
  }
  parts.push(
    ...panels.flatMap((panel, index) => drawPanel(panel, HEADER + index * PANEL + 30, xOf)),
  );

  const size = `width="${WIDTH}" height="${bottom + 30}"`;
  const root = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#1f2328">`;
  const lines = [
    root,
    `<title>${title}</title>`,
    `<rect ${size} fill="#fff"/>`,
    ...parts,
    '</svg>\n',
  ];
  mkdirSync('docs/images', { recursive: true });
  writeFileSync(`docs/images/${name}.svg`, lines.join('\n'));
}

function drawPanel(
  { title, top, series }: Panel,
  y: number,
  xOf: (seconds: number) => number,
): string[] {
  const yOf = (value: number): number => y + AXIS * (1 - Math.min(1, value / top));
  const grid = [0, 1, 2, 3, 4].flatMap((quarter) => {
    const value = (top * quarter) / 4;
    const rule = `<path d="M${LEFT} ${yOf(value)}H${RIGHT}" stroke="#d8dee4"/>`;
    return [rule, text(LEFT - 8, yOf(value) + 4, value, 'text-anchor="end"')];
  });
  const lines = series.flatMap(({ name, color, dashed, points }, index) => {
    const stroke = `fill="none" stroke="${color}" stroke-width="2"${dashed ? ' stroke-dasharray="5 4"' : ''}`;
    const steps = points.map(([at, value], place) => {
      if (Number.isNaN(value)) return '';
      const move = Number.isNaN(points[place - 1]?.[1] ?? Number.NaN) ? 'M' : 'L';
      return `${move}${xOf(at).toFixed(1)} ${yOf(value).toFixed(1)}`;
    });
    const legend = RIGHT - (series.length - index) * 108;
    return [
      `<path d="${steps.join('')}" ${stroke}/>`,
      `<path d="M${legend} ${y - 14}h20" ${stroke}/>`,
      text(legend + 25, y - 10, name),
    ];
  });
  return [text(LEFT, y - 10, title, 'font-weight="bold"'), ...grid, ...lines];
}
