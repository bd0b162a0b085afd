// What an operator may have set on a stream or a consumer that would lose messages, or never move them.
import type { ConsumerConfig, StreamConfig } from '@nats-io/jetstream';
import { MAX_MESSAGE_BYTES } from '../../limits.js';
import type { Problem } from '../errors.js';

/** Whether any of these subjects, which may have wildcards, takes `prefix.stream`. */
export function covers(patterns: readonly string[], subject: string): boolean {
  const [prefix, stream] = subject.split('.');
  const forms = new Set([subject, '>', '*.>', '*.*', `*.${stream}`, `${prefix}.*`, `${prefix}.>`]);
  return patterns.some((pattern) => forms.has(pattern));
}

/** The prefix `shop` with the stream `eu_orders` has the same name as `shop_eu` with `orders`. */
export function identityProblem(
  { subjects = [], sources }: Partial<StreamConfig>,
  subject: string,
): Problem {
  // A mirror has no subjects, and sources bring messages of their own.
  if (subjects.length === 0 || sources?.length || covers(subjects, subject)) return false;
  return `It takes ${subjects.join(', ')} and not ${subject}, so it belongs to someone else. Choose another prefix or stream name.`;
}

export function streamProblems(config: StreamConfig): Problem[] {
  const dropsOld = (limit: 'max_msgs' | 'max_bytes'): Problem =>
    config[limit] > 0 &&
    config.discard !== 'new' &&
    `At its ${limit} it drops unread messages: set discard to "new", or remove the limit.`;
  return [
    config.storage === 'memory' && 'Its storage is "memory", which a restart empties: use "file".',
    config.retention === 'interest' &&
      'Its retention is "interest", which drops what comes before a group does: use "limits".',
    config.no_ack === true && 'With no_ack it confirms no message: turn that off.',
    dropsOld('max_msgs'),
    dropsOld('max_bytes'),
    config.max_msgs_per_subject > 0 &&
      !config.discard_new_per_subject &&
      'At its max_msgs_per_subject it drops unread messages: set discard_new_per_subject, or remove the limit.',
  ];
}

export function consumerProblems(
  config: ConsumerConfig,
  stream: StreamConfig,
  subject: string,
): Problem[] {
  const filters = config.filter_subject ? [config.filter_subject] : (config.filter_subjects ?? []);
  const largest = Math.min(MAX_MESSAGE_BYTES, positive(stream.max_msg_size));
  return [
    Boolean(config.deliver_subject) && 'It has a deliver_subject: make it a pull consumer.',
    config.ack_policy !== 'explicit' &&
      `Its ack_policy is "${config.ack_policy}", which loses messages in a crash: use "explicit".`,
    config.deliver_policy !== 'all' &&
      `Its deliver_policy is "${config.deliver_policy}", which passes over messages: use "all".`,
    positive(config.max_deliver) < Infinity &&
      `It drops a message after its max_deliver of ${config.max_deliver}: set that to -1.`,
    config.headers_only === true && 'With headers_only it leaves out the events: turn that off.',
    filters.length > 0 && !covers(filters, subject) && `Its filter leaves out ${subject}.`,
    positive(config.max_bytes) < largest &&
      `Its max_bytes of ${config.max_bytes} would stop it at a larger message: allow more than ${largest}.`,
  ];
}

/** A limit as a number. JetStream writes "none" as -1 or 0, or leaves it out. */
export const positive = (limit: number | undefined): number =>
  limit && limit > 0 ? limit : Infinity;
