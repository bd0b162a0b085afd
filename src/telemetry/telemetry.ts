import type { Attributes, Context, Span, SpanKind, Tracer } from '@opentelemetry/api';
import type { Emits } from '../core/emitter.js';
import { otel, SCOPE } from './api.js';
import type { Labels } from './labels.js';
import type { Read } from './metrics/ledger.js';
import { Meters } from './metrics/meters.js';
import { Probe } from './metrics/probe.js';
import type { Settings } from './options.js';

/** Undoes one thing that was attached to a target. */
export type Stop = () => void;

/** A span, unless spans are off, and the context that the work runs in. */
export interface Traced {
  readonly span: Span | undefined;
  readonly context: Context;
}

/** For each event to note in spans: the attributes to note it with. */
export type SpanEvents<Events> = { [Name in keyof Events]?: (event: Events[Name]) => Attributes };

/** What one call of `instrument` gives to the code for each kind of target. */
export class Telemetry {
  readonly meters: Meters;
  readonly labels: Labels;
  private readonly tracer: Tracer | undefined;

  constructor(readonly settings: Settings) {
    const { metrics, trace } = otel();
    this.meters = Meters.of(settings.meterProvider ?? metrics.getMeterProvider());
    this.labels = this.meters.labels;
    this.tracer = settings.spans ? (settings.tracerProvider ?? trace).getTracer(SCOPE) : undefined;
  }

  /** Takes these readings at each collection. */
  watch(attributes: Attributes, read: Read): Stop {
    return this.meters.ledger.add(attributes, read);
  }

  /** The same, for readings that take a query. */
  probe(source: string, attributes: Attributes, ask: () => Promise<Read | undefined>): Stop {
    return this.meters.addProbe(attributes, new Probe(source, ask, this.settings));
  }

  start(name: string, kind: SpanKind, attributes: Attributes, parent: Context): Traced {
    const span = this.tracer?.startSpan(name, { kind, attributes }, parent);
    return { span, context: span ? otel().trace.setSpan(parent, span) : parent };
  }

  /** Ends a span, as failed if `result` has an `error.type`. */
  end({ span }: Traced, result: Attributes): void {
    if (!span) return;
    span.setAttributes(result);
    if (result['error.type'] !== undefined) span.setStatus({ code: otel().SpanStatusCode.ERROR });
    span.end();
  }

  /** Runs `work` in a span's context. `ended` is given the `error.type`, if any, and the time taken. */
  async within<Result>(
    traced: Traced,
    work: () => Promise<Result>,
    ended?: (failure: Attributes, elapsed: number) => void,
  ): Promise<Result> {
    const { clock } = this.settings;
    const started = clock.now();
    let failure: Attributes = {};
    try {
      return await otel().context.with(traced.context, work);
    } catch (error) {
      failure = { 'error.type': this.labels.errorType(error) };
      throw error;
    } finally {
      ended?.(failure, clock.now() - started);
      this.end(traced, failure);
    }
  }

  /** Notes a source's events in whichever span is active when they happen. */
  annotate<Events>(source: Emits<Events>, base: Attributes, events: SpanEvents<Events>): Stop[] {
    if (!this.tracer) return [];
    return (Object.keys(events) as (keyof Events & string)[]).map((name) => {
      const title = `trysail.${name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}`;
      return source.on(name, (event) => {
        const span = otel().trace.getActiveSpan();
        if (span?.isRecording()) span.addEvent(title, { ...base, ...events[name]?.(event) });
      });
    });
  }
}
