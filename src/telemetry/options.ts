import type { MeterProvider, TracerProvider } from '@opentelemetry/api';
import type { Duration } from '../core/duration.js';
import { type EnvironmentOptions, environmentRules } from '../core/environment.js';
import {
  duration,
  flag,
  optional,
  type Settings as SettingsOf,
  shaped,
  withDefault,
} from '../core/options.js';

/** What `instrument` takes. */
export interface InstrumentOptions extends EnvironmentOptions {
  /** Default: the global one, which must be registered first. */
  meterProvider?: MeterProvider | undefined;
  /** Default: the global one. */
  tracerProvider?: TracerProvider | undefined;
  /** Whether to make spans. Without them, a trace's context is still passed on. Default: true. */
  spans?: boolean | undefined;
  /** Whether spans carry the keys of events and jobs, and the ids of sagas and jobs, which may be personal data. Default: false. */
  identifiers?: boolean | undefined;
  /** How long a gauge that takes a query is reused. Default: `'10s'`. */
  refresh?: Duration | undefined;
}

export const rules = {
  meterProvider: optional(shaped<MeterProvider>('a MeterProvider', 'getMeter')),
  tracerProvider: optional(shaped<TracerProvider>('a TracerProvider', 'getTracer')),
  spans: withDefault(flag, true),
  identifiers: withDefault(flag, false),
  refresh: withDefault(duration, '10s'),
  ...environmentRules,
};

export type Settings = SettingsOf<typeof rules>;
