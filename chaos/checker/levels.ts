import type { Violation } from './history.js';

/** How much higher a gauge may stand at the end: this share of its earlier level, plus `noise`. */
const ALLOWANCES = {
  'heap kB': { share: 0.05, noise: 500 },
  handles: { share: 0.15, noise: 5 },
  connections: { share: 0.15, noise: 5 },
  rows: { share: 0.25, noise: 100 },
  'table kB': { share: 0.25, noise: 250 },
};
const FEWEST_READINGS = 3;

export interface Reading {
  /** The share of the soak that had passed, from 0 to 1. */
  at: number;
  subject: string;
  unit: keyof typeof ALLOWANCES;
  value: number;
}

export interface Level {
  gauge: string;
  /** The medians of the middle and last thirds. The first third is for warming up. */
  middle: number;
  last: number;
  allowed: number;
}

export function levelsOf(readings: Reading[]): Level[] {
  const gaugeOf = ({ subject, unit }: Reading): string => `${subject}, ${unit}`;
  const units = new Map(readings.map((reading) => [gaugeOf(reading), reading.unit]));
  return [...units].map(([gauge, unit]) => {
    const medianOf = (third: number): number => {
      const values = readings
        .filter((each) => gaugeOf(each) === gauge && Math.floor(each.at * 3) === third)
        .map(({ value }) => value)
        .sort((left, right) => left - right);
      return values.length < FEWEST_READINGS ? Number.NaN : (values[values.length >> 1] as number);
    };
    const { share, noise } = ALLOWANCES[unit];
    const middle = medianOf(1);
    return { gauge, middle, last: medianOf(2), allowed: Math.round(middle * (1 + share) + noise) };
  });
}

/** A gauge with too few readings fails, as nothing shows that it is level. */
export function checkLevels(levels: Level[]): Violation[] {
  return levels
    .filter(({ last, allowed }) => !(last <= allowed))
    .map(({ gauge, middle, last }) => ({
      rule: 'still-growing',
      detail: `${gauge} went from ${middle} to ${last}.`,
    }));
}
