import { randomUUID } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import type { Connection } from './connection.js';
import { optionsToCopy } from './safety-copy.js';

const MARK = 'trysail.mark';
/** Few, since each may be a megabyte. */
const PREFETCH = 50;

/** Copies all that a stream's history holds into a group's queue. */
export function copyHistory(
  connection: Connection,
  history: string,
  queue: string,
  expiration: string | undefined,
): Promise<void> {
  return connection.onSpareChannel(async (channel) => {
    for await (const messages of readHistory(connection, channel, history)) {
      for (const { content, properties } of messages) {
        if (properties.type === MARK) continue;
        channel.sendToQueue(queue, content, { ...optionsToCopy(properties), expiration });
      }
      await connection.bounded(channel.waitForConfirms());
    }
  });
}

/** Whether a history still holds the first message that it was given. */
export function historyIsWhole(connection: Connection, history: string): Promise<boolean> {
  return connection.onSpareChannel(async (channel) => {
    const first = await readHistory(connection, channel, history).next();
    return first.value?.[0]?.properties.headers?.['x-stream-offset'] === 0;
  });
}

/** Whether a history has never held anything but marks. */
export function historyIsEmpty(connection: Connection, history: string): Promise<boolean> {
  return connection.onSpareChannel(async (channel) => {
    let offset = 0;
    for await (const messages of readHistory(connection, channel, history)) {
      for (const { properties } of messages) {
        if (properties.type !== MARK || properties.headers?.['x-stream-offset'] !== offset++)
          return false;
      }
    }
    return true;
  });
}

/** AMQP cannot ask where a stream ends, so this appends a mark and reads until it comes round. */
async function* readHistory(
  connection: Connection,
  channel: ConfirmChannel,
  history: string,
): AsyncGenerator<ConsumeMessage[], undefined> {
  const mark = randomUUID();
  channel.sendToQueue(history, Buffer.from(mark), {
    persistent: true,
    type: MARK,
    messageId: mark,
  });
  await connection.bounded(channel.waitForConfirms());

  const arrived: ConsumeMessage[] = [];
  let wake: (() => void) | undefined;
  const onMessage = (message: ConsumeMessage | null): void => {
    if (message) arrived.push(message);
    wake?.();
  };
  await connection.bounded(channel.prefetch(PREFETCH));
  await connection.bounded(
    channel.consume(history, onMessage, { arguments: { 'x-stream-offset': 'first' } }),
  );
  for (;;) {
    if (arrived.length === 0)
      await connection.bounded(new Promise<void>((resolve) => (wake = resolve)));
    const messages = arrived.splice(0);
    const end = messages.findIndex(({ properties }) => properties.messageId === mark);
    yield end === -1 ? messages : messages.slice(0, end + 1);
    if (end !== -1) return;
    for (const message of messages) channel.ack(message);
  }
}
