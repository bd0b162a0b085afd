import { compare, type Suite } from '../harness.js';

const calls = new URL('calls.js', import.meta.url);
const on = ['metrics', 'metrics and spans'];

export default {
  title: 'Telemetry',
  method:
    'Every contender is Trysail, with 50 callers. `stopped` was instrumented and then stopped. The OpenTelemetry SDK is the real one, ' +
    'with its Prometheus exporter; with spans, it samples every call and tracks context with `AsyncLocalStorage`, and ended spans are ' +
    'counted, not exported. The action of the policy returns at once. The HTTP server runs in the same process, so its time is in the figure.',
  larger: 'the callers',
  cases: {
    policy: async () => [
      {
        work: 'A call through `standard`',
        unit: 'ns',
        figures: await compare(calls, ['never instrumented', 'stopped', 'timeout advice', ...on]),
      },
    ],
    http: async () => [
      {
        work: 'A GET on loopback',
        unit: 'µs',
        figures: await compare(calls, ['never instrumented', ...on], 'http'),
      },
    ],
  },
} satisfies Suite;
