import type { Attributes } from '@opentelemetry/api';
import type { Broker } from '../../events/brokers/broker.js';
import { type PublishingMessage, publishing } from '../../events/publish/trace-context.js';
import type { OutboxStatus } from '../../events/relay/operator.js';
import type { Relay } from '../../events/relay/types.js';
import type { StreamDefinition } from '../../events/types.js';
import { otel } from '../api.js';
import type { Read } from '../metrics/ledger.js';
import type { Stop, Telemetry } from '../telemetry.js';
import { storeContext } from '../trace-context.js';

/** An event's path is outbox, broker and cursor together, so the system is Trysail on any broker. */
export function streamAttributes(stream: string, { labels }: Telemetry): Attributes {
  return {
    'messaging.system': 'trysail',
    'messaging.destination.name': labels.bound('stream', stream),
  };
}

/** What a span says of one event. Its data is never among it. */
export function eventAttributes(
  { id, key, type }: { id: string; key: string; type: string },
  { settings }: Telemetry,
): Attributes {
  return {
    'messaging.message.id': id,
    'cloudevents.event_type': type,
    ...(settings.identifiers && { 'trysail.event.key': key }),
  };
}

/** Stores the caller's trace with each event that this process publishes, to one stream or any. */
export function tracePublishing(telemetry: Telemetry, only?: string): Stop {
  const { context, SpanKind } = otel();
  const stamp = (given: unknown): void => {
    const message = given as PublishingMessage;
    if (message.traceparent !== undefined || (only ?? message.stream) !== message.stream) return;
    const attributes = {
      ...streamAttributes(message.stream, telemetry),
      ...eventAttributes(message, telemetry),
      'messaging.operation.name': 'create',
      'messaging.operation.type': 'create',
    };
    const name = `create ${message.stream}`;
    const traced = telemetry.start(name, SpanKind.PRODUCER, attributes, context.active());
    Object.assign(message, storeContext(traced.context));
    telemetry.end(traced, {});
  };
  publishing.subscribe(stamp);
  return () => publishing.unsubscribe(stamp);
}

export function instrumentStream({ name }: StreamDefinition, telemetry: Telemetry): Stop[] {
  return [tracePublishing(telemetry, name)];
}

export function instrumentRelay(relay: Relay, telemetry: Telemetry): Stop[] {
  return [
    tracePublishing(telemetry),
    relay.on('sent', ({ stream, count }) =>
      telemetry.meters.ledger.count('messaging.client.sent.messages', count, {
        ...streamAttributes(stream, telemetry),
        'messaging.operation.name': 'send',
      }),
    ),
    telemetry.watch({}, (report) => {
      const { active, failures } = relay.stats();
      report('trysail.relay.active', Number(active));
      report('trysail.relay.failures', failures);
    }),
    telemetry.probe('outbox', {}, async () => readOutbox(await relay.outbox(), telemetry)),
  ];
}

export function readOutbox(streams: OutboxStatus[], telemetry: Telemetry): Read {
  return (report) => {
    for (const { stream, unsent, refused, oldestAge } of streams) {
      const attributes = streamAttributes(stream, telemetry);
      report('trysail.outbox.unsent', unsent, attributes);
      report('trysail.outbox.refused', refused, attributes);
      report('trysail.outbox.oldest_age', oldestAge / 1000, attributes);
    }
  };
}

export function instrumentBroker(broker: Broker, telemetry: Telemetry): Stop[] {
  return [
    telemetry.watch({ 'trysail.broker.system': broker.stats().system }, (report) =>
      report('trysail.broker.disconnected', Number(!broker.stats().connected)),
    ),
  ];
}
