import { fieldOf, messageOf } from '../../../core/thrown.js';
import type { Problem } from '../errors.js';
import type { Connection } from './connection.js';
import { FIRST_COPY } from './safety-copy.js';

/** A queue's `x-` arguments. Those that were looked up may also say `durable` and `auto_delete`. */
export type QueueArguments = Record<string, string | number | boolean | undefined>;

const ACCESS_REFUSED = 403;
const PRECONDITION_FAILED = 406;
const DIFFERENCE =
  /inequivalent arg '([\w-]+)'.* but current is (?:none|(?:the value )?'(.*?)'(?: of type '(\w+)')?)"$/s;
/** More than a queue can have. */
const MOST_DIFFERENCES = 30;

/**
 * Learns the arguments of a queue that exists, or gives `undefined` if the server will not tell. AMQP cannot ask,
 * but it refuses a declaration that differs and names the difference, so this corrects a guess until it is taken.
 */
export async function argumentsOf(
  connection: Connection,
  queue: string,
  guess: QueueArguments,
): Promise<QueueArguments | undefined> {
  const found: QueueArguments = { ...guess };
  for (let round = 0; round < MOST_DIFFERENCES; round++) {
    const { durable, auto_delete, ...rest } = found;
    const options = {
      durable: durable !== false,
      autoDelete: auto_delete === true,
      arguments: rest,
    };
    try {
      await connection.run((channel) => channel.assertQueue(queue, options));
      return found;
    } catch (error) {
      const code = fieldOf(error, 'code');
      if (code !== PRECONDITION_FAILED && code !== ACCESS_REFUSED) throw error;
      // The reply is cut off at 255 bytes, which a very long name fills.
      const [, name, value, type] = DIFFERENCE.exec(messageOf(error)) ?? [];
      if (!name) break;
      const isText = type ? type === 'longstr' : typeof found[name] === 'string';
      found[name] = value === undefined || isText ? value : (JSON.parse(value) as number | boolean);
    }
  }
  return undefined;
}

/** What an operator may have set on a group's queue that would lose messages. */
export function groupProblems(found: QueueArguments): Problem[] {
  const dropsOld = (limit: string): Problem =>
    found[limit] !== undefined &&
    !String(found['x-overflow']).startsWith('reject-publish') &&
    `At its ${limit} it drops unread messages: make it with an x-overflow of "reject-publish".`;
  const deliveries = Number(found['x-delivery-limit']);
  return [
    found['x-queue-type'] === 'stream' && 'It is a stream: make it a quorum queue.',
    found.auto_delete === true &&
      'It is deleted whenever nothing consumes from it: make it without auto-delete.',
    dropsOld('x-max-length'),
    dropsOld('x-max-length-bytes'),
    deliveries >= 0 &&
      deliveries < FIRST_COPY &&
      `Its x-delivery-limit of ${deliveries} drops a message that is given back: allow at least ${FIRST_COPY}.`,
  ];
}
