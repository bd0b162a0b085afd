import type { Attributes, Histogram, Meter, MeterProvider, Observable } from '@opentelemetry/api';
import { inBackground } from '../../background/task.js';
import { SCOPE } from '../api.js';
import { Labels } from '../labels.js';
import { DURATIONS, type DurationName, READINGS, type ReadingName } from './catalog.js';
import { Ledger } from './ledger.js';
import type { Probe } from './probe.js';

const CREATE = {
  counter: 'createObservableCounter',
  level: 'createObservableUpDownCounter',
  gauge: 'createObservableGauge',
} as const;

const byProvider = new WeakMap<MeterProvider, Meters>();

/** All that is reported to one meter provider. */
export class Meters {
  readonly ledger = new Ledger();
  readonly labels = new Labels();
  private readonly probes = new Set<Probe>();
  private readonly histograms: Record<DurationName, Histogram>;
  private readonly attached = new Map<string, WeakMap<object, Attachment>>();

  static of(provider: MeterProvider): Meters {
    const meters = byProvider.get(provider) ?? new Meters(provider.getMeter(SCOPE));
    byProvider.set(provider, meters);
    return meters;
  }

  private constructor(meter: Meter) {
    this.histograms = mapValues(DURATIONS, (name, [explicitBucketBoundaries, description]) =>
      meter.createHistogram(name, { unit: 's', description, advice: { explicitBucketBoundaries } }),
    );
    const observables: Record<ReadingName, Observable> = mapValues(
      READINGS,
      (name, [kind, unit, description]) => meter[CREATE[kind]](name, { unit, description }),
    );
    meter.addBatchObservableCallback(async (result) => {
      await inBackground(() => Promise.all([...this.probes].map((probe) => probe.refresh())));
      for (const { metric, value, attributes } of this.ledger.collect()) {
        result.observe(observables[metric], value, attributes);
      }
    }, Object.values(observables));
  }

  record(name: DurationName, milliseconds: number, attributes: Attributes): void {
    this.histograms[name].record(Math.max(0, milliseconds) / 1000, attributes);
  }

  /** Asks at each collection, until the result is called. */
  addProbe(attributes: Attributes, probe: Probe): () => void {
    this.probes.add(probe);
    const remove = this.ledger.add(attributes, (report) => probe.read(report));
    return () => {
      this.probes.delete(probe);
      remove();
    };
  }

  /**
   * Attaches to an object once for each `purpose`, however many targets lead to it, and detaches
   * when the last of them lets go.
   */
  once(purpose: string, object: object, attach: () => (() => void)[]): () => void {
    const attached = this.attached.get(purpose) ?? new WeakMap<object, Attachment>();
    const attachment = attached.get(object) ?? { users: 0, stops: attach() };
    this.attached.set(purpose, attached.set(object, attachment));
    attachment.users++;
    return () => {
      if (--attachment.users > 0) return;
      attached.delete(object);
      for (const stop of attachment.stops) stop();
    };
  }
}

interface Attachment {
  users: number;
  readonly stops: (() => void)[];
}

function mapValues<Name extends string, From, To>(
  record: Record<Name, From>,
  make: (name: Name, value: From) => To,
): Record<Name, To> {
  const entries = Object.entries(record) as [Name, From][];
  return Object.fromEntries(entries.map(([name, value]) => [name, make(name, value)])) as never;
}
