import { randomUUID } from 'node:crypto';
import type { Msg, NatsConnection } from '@nats-io/transport-node';
import { startLoop } from '../../../background/loop.js';
import { setExpiry } from '../../../core/expiry.js';
import type { Arrival, Closable, Inbox } from '../driver.js';
import { unavailable } from '../errors.js';
import type { BrokerLink } from '../link.js';
import type { Groups } from './groups.js';
import { incoming } from './incoming.js';
import { positive } from './problems.js';
import { nanoseconds } from './streams.js';

// Short, so that a frozen member soon stops drawing messages.
const PULL_EXPIRES = 1000;
// Well under the 64 MB of unread data at which the server cuts a client off.
const PULL_BYTES = 16_000_000;
/** A request's bytes also count each message's subjects. */
const SUBJECT_BYTES = 4096;
const PAUSE = 50;
const REPLIES = {
  acked: Buffer.from('+ACK'),
  released: Buffer.from('-NAK'),
  extended: Buffer.from('+WPI'),
};

interface PullRequest {
  batch: number;
  max_bytes: number;
  expires: number;
}

/** What a subscription shares with its broker. */
export interface NatsSession {
  connection: NatsConnection;
  groups: Groups;
  link: BrokerLink;
  timeout: number;
}

/**
 * Pulls messages as the inbox has room. It sends the pull requests itself: the client's `consume`
 * refills on receipt rather than on settlement, and its `fetch` cannot limit both count and bytes.
 */
export async function subscribe(session: NatsSession, inbox: Inbox): Promise<Closable> {
  const { connection, groups, link, timeout } = session;
  const { clock, logger } = link.environment;
  const { options } = inbox;
  let consumer = await groups.ensure(options);
  let groupExists = true;
  let open: { capacity: number; end(): void } | undefined;
  // Released while a request is open, a message could be sent straight back to a member that has left.
  const lastReleases: string[] = [];

  function reply(subject: string, answer: keyof typeof REPLIES | 'expired'): void {
    if (answer === 'expired' || connection.isClosed()) return;
    if (answer === 'released' && inbox.closed) lastReleases.push(subject);
    else connection.publish(subject, REPLIES[answer]);
  }

  /** Only the subject is kept for the reply, so the message and its headers can be collected young. */
  function receive(message: Arrival, subject: string): void {
    inbox.add(
      message,
      (settlement) => reply(subject, settlement),
      () => reply(subject, 'extended'),
    );
  }

  /** The most that may be asked for, within the limits that the consumer has on the server. */
  function nextRequest(): PullRequest {
    // A message that is larger than every request would hold up the group for ever.
    const largest = (connection.info?.max_payload ?? 0) + SUBJECT_BYTES;
    const bytes = Math.min(inbox.maxBytes - inbox.bytes, PULL_BYTES) + largest;
    return {
      batch: Math.min(inbox.room, positive(consumer.max_batch)),
      max_bytes: Math.min(bytes, positive(consumer.max_bytes)),
      expires: Math.min(nanoseconds(PULL_EXPIRES), positive(consumer.max_expires)),
    };
  }

  /** Resolves when the request has been filled or has run out, with how many messages it brought. */
  function pull(request: PullRequest): Promise<number> {
    const { batch } = request;
    let received = 0;
    return new Promise((resolve, reject) => {
      const subject = `_INBOX.${randomUUID()}`;
      const replies = connection.subscribe(subject, {
        max: batch,
        callback(error, message) {
          if (error) return end(error);
          if (!message.reply) return end(failureOf(message, received));
          receive(incoming(message), message.reply);
          if (++received === batch) end();
        },
      });
      const timer = setExpiry(
        clock,
        () => end(unavailable('NATS did not answer a request for messages.')),
        PULL_EXPIRES + timeout,
      );
      function end(error?: unknown): void {
        timer.cancel();
        // What was on its way may end it again, after the next has begun.
        if (open?.end === end) open = undefined;
        // Draining lets messages that are already on their way arrive, to be handled or released.
        if (!replies.isClosed()) replies.drain().catch(() => replies.unsubscribe());
        if (error) reject(error);
        else resolve(received);
      }
      open = { capacity: inbox.capacity, end };
      connection.publish(groups.pullSubjectOf(options), JSON.stringify(request), {
        reply: subject,
      });
    });
  }

  // Waiting a moment for a quarter of the inbox to empty saves a request for each ack.
  const worthPulling = (): boolean => inbox.room >= inbox.capacity / 4;
  const loop = startLoop({
    name: `subscription to ${options.stream}`,
    async run() {
      if (!link.connected) return false;
      if (!groupExists) consumer = await groups.ensure(options);
      groupExists = true;
      if (inbox.room === 0) return false;
      const request = nextRequest();
      const received = await pull(request);
      // Requests that must expire almost at once are not repeated at full speed.
      return worthPulling() && (received > 0 || request.expires > nanoseconds(PAUSE));
    },
    onError: () => {
      groupExists = false;
    },
    interval: PAUSE,
    clock,
    logger,
  });
  inbox.onChange = () => {
    // A request that was made under a much larger limit is withdrawn.
    if (open && inbox.capacity < open.capacity / 2) open.end();
    if (worthPulling()) loop.wake();
  };
  // The server that comes back may have lost its data.
  const stopWatching = link.emitter.on('disconnected', () => {
    groupExists = false;
    open?.end();
  });

  return {
    async close() {
      stopWatching();
      const stopped = loop.stop();
      open?.end();
      await stopped;
      // The first round trip brings the last messages, and the second carries their release.
      await flush(session);
      // Asking after the group clears out our request, which on 2.9 would swallow one of the releases.
      if (lastReleases.length > 0 && link.connected) {
        await groups.find(options.stream, options.group).catch(() => undefined);
      }
      for (const subject of lastReleases) connection.publish(subject, REPLIES.released);
      await flush(session);
    },
  };
}

/** Waits until the server has read what was sent. If it cannot, those messages time out instead. */
async function flush({ connection, link }: NatsSession): Promise<void> {
  if (link.connected) await connection.flush().catch(() => undefined);
}

function failureOf({ headers }: Msg, received: number): Error | undefined {
  // With nothing received, a request that is out of bytes has met a message that it can never carry.
  const isFull =
    received > 0 && /Exceeds MaxBytes|Batch Completed/i.test(headers?.description ?? '');
  if (isFull || headers?.code === 408) return undefined;
  return unavailable(`NATS turned down a request for messages: ${headers?.status}.`);
}
