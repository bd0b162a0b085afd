import assert from 'node:assert/strict';
import { instrument, type Target } from 'trysail/otel';

/** Sets one mode up, and returns a check that it recorded what it should of `calls` calls. */
export async function enter(
  mode: string,
  target: Target,
  spansPerCall: number,
): Promise<(calls: number) => Promise<void>> {
  if (mode === 'never instrumented') return async () => {};
  const { context, propagation } = await import('@opentelemetry/api');
  const { AsyncLocalStorageContextManager } = await import('@opentelemetry/context-async-hooks');
  const { W3CTraceContextPropagator } = await import('@opentelemetry/core');
  const { PrometheusExporter } = await import('@opentelemetry/exporter-prometheus');
  const { MeterProvider } = await import('@opentelemetry/sdk-metrics');
  const { BasicTracerProvider } = await import('@opentelemetry/sdk-trace-base');

  const spans = mode === 'metrics and spans';
  if (spans) {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  }
  let ended = 0;
  const done = async (): Promise<void> => {};
  const counter = { onStart() {}, onEnd: () => ended++, forceFlush: done, shutdown: done };
  const reader = new PrometheusExporter({ preventServerStart: true });
  const instrumentation = instrument(target, {
    spans,
    meterProvider: new MeterProvider({ readers: [reader] }),
    tracerProvider: new BasicTracerProvider({ spanProcessors: [counter] }),
  });
  if (mode === 'stopped') instrumentation.stop();

  return async (calls) => {
    const { scopeMetrics } = (await reader.collect()).resourceMetrics;
    const durations = scopeMetrics[0]?.metrics.find(
      ({ descriptor }) => descriptor.name === 'trysail.call.duration',
    );
    const { count = 0 } = (durations?.dataPoints[0]?.value ?? {}) as { count?: number };
    assert.equal(count, mode === 'stopped' ? 0 : calls);
    assert.equal(ended, spans ? calls * spansPerCall : 0);
  };
}
