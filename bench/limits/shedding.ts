import type { Row } from '../harness.js';
import { CAPACITY, PATIENCE } from './capacity.js';
import { between, overload, type Phase, type Trace } from './overload.js';
import { type Panel, writePlot } from './plot.js';

const SHED = 'Trysail shed()';
const UNPROTECTED = 'unprotected';
const PEAK = 'unprotected, at its peak load';
const STEP = 0.5;
const SPELL = 4;

/** The second phase is just past capacity, so the unprotected service is never idle, and not yet late. */
const RISING = [
  { seconds: 1, load: 0.5, label: '0.5x' },
  { seconds: 2, load: 1.05, label: 'at capacity' },
  { seconds: SPELL, load: 3, label: '3x load' },
];
const HALVING = [
  { seconds: SPELL, load: 3, capacity: 0.5, label: 'capacity halves' },
  { seconds: SPELL, load: 3, label: 'capacity returns' },
];
const LASTING = { seconds: SPELL, load: 3, label: 'still 3x' };
const TITLES = {
  io: 'I/O-bound service',
  cpu: 'CPU-bound service',
  both: 'Service that waits and then computes',
};

/** Overloads one kind of service with and without `shed()`, and plots the two. */
export async function shedding(kind: keyof typeof CAPACITY): Promise<Row[]> {
  const phases = kind === 'io' ? [...RISING, ...HALVING] : [...RISING, LASTING];
  const shed = await overload(kind, 'shed', phases);
  const none = await overload(kind, 'none', phases);
  if (kind !== 'both') {
    writePlot(`shed-${kind}`, {
      title: TITLES[kind],
      phases,
      panels: panelsOf(kind, phases, shed, none),
    });
  }

  const peak = between(none, 1.5, 3).goodput;
  // Each spell is judged after its first second and a half, by when the unprotected queue has formed.
  const spell = (trace: Trace, index: number) =>
    between(trace, 4.5 + index * SPELL, 7 + index * SPELL);
  const goodput = (work: string, index: number, share: number): Row => ({
    work: `${TITLES[kind]}: goodput ${work}`,
    unit: 'requests/s',
    figures: {
      [SHED]: spell(shed, index).goodput,
      [PEAK]: peak * share,
      ...(spell(none, index).goodput > 0 && { [UNPROTECTED]: spell(none, index).goodput }),
    },
    targets: { [PEAK]: 0.9 },
  });
  const rows = [
    goodput('at three times capacity', 0, 1),
    {
      work: `${TITLES[kind]}: p99 at three times capacity`,
      unit: 'ms',
      figures: { [SHED]: spell(shed, 0).p99 },
    },
  ];
  if (kind !== 'io') return [...rows, goodput('as that lasts', 1, 1)];
  return [
    ...rows,
    goodput('with capacity (and peak) halved', 1, 0.5),
    goodput('once capacity has returned', 2, 1),
  ];
}

function panelsOf(
  kind: keyof typeof CAPACITY,
  phases: readonly Phase[],
  shed: Trace,
  none: Trace,
): Panel[] {
  let end = 0;
  const capacity = phases.flatMap(({ seconds, capacity: share = 1 }): [number, number][] => [
    [end, share * CAPACITY[kind]],
    [(end += seconds), share * CAPACITY[kind]],
  ]);
  const times = Array.from({ length: end / STEP }, (_, index) => index * STEP);
  const pair = (figure: 'goodput' | 'p99') =>
    [
      { name: UNPROTECTED, color: '#cf4a22', trace: none },
      { name: 'shed()', color: '#0969da', trace: shed },
    ].map(({ name, color, trace }) => ({
      name,
      color,
      points: times.map((at): [number, number] => [
        at + STEP / 2,
        between(trace, at, at + STEP)[figure],
      ]),
    }));
  const limit = shed.limits.flatMap(({ at, limit: value }, index): [number, number][] => [
    [at, value],
    [shed.limits[index + 1]?.at ?? end, value],
  ]);

  const panels: Panel[] = [
    {
      title: 'Successes within 1 s, per second',
      top: 1.2 * CAPACITY[kind],
      series: [
        { name: 'capacity', color: '#8c959f', dashed: true, points: capacity },
        ...pair('goodput'),
      ],
    },
    { title: 'p99 latency of those, in ms', top: PATIENCE, series: pair('p99') },
  ];
  if (kind !== 'io') return panels;
  return [
    ...panels,
    {
      title: 'Concurrency limit',
      top: 100,
      series: [{ name: 'shed()', color: '#0969da', points: limit }],
    },
  ];
}
