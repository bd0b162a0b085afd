import type { Context } from '@opentelemetry/api';
import { otel } from './api.js';

/** A W3C trace context, as events and sagas store it whatever propagator HTTP uses. */
export interface StoredContext {
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:$|-)/;

export function storeContext(context: Context): StoredContext {
  const { trace, isSpanContextValid } = otel();
  const span = trace.getSpanContext(context);
  if (!span || !isSpanContextValid(span)) return {};
  const flags = (span.traceFlags & 0xff).toString(16).padStart(2, '0');
  return {
    traceparent: `00-${span.traceId}-${span.spanId}-${flags}`,
    tracestate: span.traceState?.serialize() || undefined,
  };
}

/** Starts from the root: a worker's own context is that of whoever last happened to wake it. */
export function restoreContext({ traceparent = '', tracestate }: StoredContext): Context {
  const { trace, createTraceState, ROOT_CONTEXT } = otel();
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent) ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: Number.parseInt(flags, 16),
    isRemote: true,
    ...(tracestate && { traceState: createTraceState(tracestate) }),
  });
}
