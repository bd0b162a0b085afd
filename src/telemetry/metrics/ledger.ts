import type { Attributes } from '@opentelemetry/api';
import { READINGS, type ReadingName } from './catalog.js';

/** Takes one reading. */
export type Report = (metric: ReadingName, value: number, attributes?: Attributes) => void;

/** Reports an object's state and its counts so far, under the same labels each time. */
export type Read = (report: Report) => void;

interface Series {
  readonly metric: ReadingName;
  readonly attributes: Attributes;
  value: number;
}

interface Source {
  readonly read: Read;
  readonly attributes: Attributes;
  /** Its counters when they were last read. */
  readonly counted: Map<Series, number>;
}

/**
 * Joins the readings of many objects into series, so that calls themselves pay nothing for them.
 * A counter keeps what an object added after the object is gone. Any other series falls to zero,
 * since the SDK would go on exporting the last value of one that was merely left out.
 */
export class Ledger {
  private readonly series = new Map<string, Series>();
  private readonly sources = new Set<Source>();

  /** Reads from now until the result is called. `attributes` are added to each reading. */
  add(attributes: Attributes, read: Read): () => void {
    const source = { read, attributes, counted: new Map<Series, number>() };
    // Counting from here means that instrumenting something again does not count its past twice.
    this.each(source, (series, value) => source.counted.set(series, value));
    this.sources.add(source);
    return () => {
      if (this.sources.delete(source)) this.take(source);
    };
  }

  /** Adds to a counter that no `stats()` keeps. */
  count(metric: ReadingName, amount: number, attributes: Attributes): void {
    this.find(metric, attributes).value += amount;
  }

  collect(): Iterable<Series> {
    for (const series of this.series.values()) {
      if (READINGS[series.metric][0] !== 'counter') series.value = 0;
    }
    for (const source of this.sources) this.take(source);
    return this.series.values();
  }

  private take(source: Source): void {
    this.each(source, (series, value) => {
      const [kind] = READINGS[series.metric];
      if (kind === 'gauge') series.value = Math.max(series.value, value);
      else if (kind === 'level') series.value += value;
      else series.value += value - (source.counted.get(series) ?? 0);
      source.counted.set(series, value);
    });
  }

  private each(source: Source, use: (series: Series, value: number) => void): void {
    source.read((metric, value, more) => {
      // A limit that is turned off is infinite.
      if (Number.isFinite(value)) use(this.find(metric, { ...source.attributes, ...more }), value);
    });
  }

  private find(metric: ReadingName, attributes: Attributes): Series {
    const key = metric + JSON.stringify(attributes, Object.keys(attributes).sort());
    const series = this.series.get(key) ?? { metric, attributes, value: 0 };
    this.series.set(key, series);
    return series;
  }
}

/** Takes a reading for each `trysail.result`. */
export function reportResults(
  report: Report,
  metric: ReadingName,
  counts: Record<string, number>,
): void {
  for (const [result, count] of Object.entries(counts)) {
    report(metric, count, { 'trysail.result': result });
  }
}
