// A quorum queue drops a message that has been given back too often: 20 times by default from version 4,
// or as a policy says, which AMQP cannot see. So a message that keeps coming back is copied to the end of
// its queue, where the count starts again. The original keeps its place, and the consumer drops the duplicate.
import type { ConfirmChannel, ConsumeMessage, MessageProperties, Options } from 'amqplib';

/** The lowest delivery limit that is survived. Copying sooner would double what every restart hands back. */
export const FIRST_COPY = 2;
/** The later ones are further chances, in case a member died with the message on its way. */
const COPY_AT: unknown[] = [FIRST_COPY, 4, 16];
const COPY = 'trysail-copy';

export function needsCopy({ properties }: ConsumeMessage): boolean {
  return COPY_AT.includes(properties.headers?.['x-delivery-count']);
}

/** Whether the group has been given this message before, itself or as the original of a copy. */
export function isRedelivered({ fields, properties }: ConsumeMessage): boolean {
  return fields.redelivered || properties.headers?.[COPY] === true;
}

/** The options that publish a message again as it was. */
export function optionsToCopy(properties: MessageProperties): Options.Publish {
  const { contentType, messageId, expiration, headers } = properties;
  return { persistent: true, contentType, messageId, expiration, headers };
}

/** Resolves once the queue has the copy. */
export function sendCopy(
  channel: ConfirmChannel,
  queue: string,
  { content, properties }: ConsumeMessage,
): Promise<void> {
  const headers = { ...properties.headers, 'x-delivery-count': undefined, [COPY]: true };
  const options = { ...optionsToCopy(properties), headers };
  return new Promise((resolve, reject) => {
    channel.sendToQueue(queue, content, options, (error) => (error ? reject(error) : resolve()));
  });
}
