import type { ConsumeMessage } from 'amqplib';
import { fieldOf } from '../../../core/thrown.js';
import { attributesOf } from '../binary-mode.js';
import type { Arrival } from '../driver.js';
import { isRedelivered } from './safety-copy.js';

/** Reads a message that RabbitMQ delivered. */
export function incoming(message: ConsumeMessage): Arrival {
  const { headers = {}, contentType } = message.properties;
  const attributes = attributesOf(Object.entries(headers), contentType, decode);
  return { body: message.content, attributes, redelivered: isRedelivered(message) };
}

/** The CloudEvents binding for AMQP lets an attribute have its native type. This gives its form as text. */
function decode(value: unknown): string {
  if (Buffer.isBuffer(value)) return value.toString('base64');
  if (typeof value !== 'object') return String(value as string | number | boolean);
  const seconds =
    fieldOf(value, '!') === 'timestamp' ? Number(fieldOf(value, 'value')) : Number.NaN;
  // `toJSON` gives null for what is no date.
  return (new Date(seconds * 1000).toJSON() as string | null) ?? JSON.stringify(value);
}
