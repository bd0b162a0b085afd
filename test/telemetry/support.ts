import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { context, propagation } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { PrometheusExporter, PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { type InstrumentOptions, instrument, type Target } from 'trysail/otel';
import { onTestFinished } from 'vitest';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
propagation.setGlobalPropagator(new W3CTraceContextPropagator());

export const quiet = { info() {}, warn() {}, error() {} };

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** The real SDK, with its Prometheus exporter, for one test. */
export function useSdk() {
  const exporter = new PrometheusExporter({ preventServerStart: true });
  const meterProvider = new MeterProvider({ readers: [exporter] });
  const finished = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({
    spanProcessors: [new SimpleSpanProcessor(finished)],
  });
  onTestFinished(() => meterProvider.shutdown());

  async function page(): Promise<string> {
    const { resourceMetrics, errors } = await exporter.collect();
    if (errors.length > 0) throw errors[0];
    return new PrometheusSerializer().serialize(resourceMetrics);
  }
  const scrape = async (): Promise<Sample[]> => parse(await page());
  const spans = () => finished.getFinishedSpans();
  return {
    tracer: tracerProvider.getTracer('test'),
    instrument: (target: Target, options?: InstrumentOptions) =>
      stopLater(instrument(target, { meterProvider, tracerProvider, refresh: 0, ...options })),
    page,
    scrape,
    /** The values of the series whose labels include all of these values. */
    values: async (name: string, ...labels: string[]) =>
      (await scrape())
        .filter((sample) => sample.name === name)
        .filter((sample) => labels.every((label) => Object.values(sample.labels).includes(label)))
        .map((sample) => sample.value),
    spans,
    named: (name: string) => spans().filter((span) => span.name === name),
    /** All that the spans say, as text. */
    spanText: () =>
      JSON.stringify(spans().map((span) => [span.name, span.attributes, span.events, span.status])),
  };
}

export function labelsIn(text: string): Record<string, string> {
  const pairs = [...text.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
  return Object.fromEntries(pairs.map(([, name, value]) => [name, value]));
}

function parse(page: string): Sample[] {
  return [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name = '', labels, value]) => ({
    name,
    labels: labelsIn(labels ?? ''),
    value: Number(value),
  }));
}

/** Serves on loopback until the test ends, and returns the URL. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Stops something when the test ends. */
export function stopLater<Thing extends { stop(): unknown }>(thing: Thing): Thing {
  onTestFinished(async () => {
    await thing.stop();
  });
  return thing;
}
