import { randomUUID } from 'node:crypto';
import { unescape } from 'node:querystring';
import type { Msg, NatsConnection } from '@nats-io/transport-node';
import { startLoop } from '../../../background/loop.js';
import { attributesOf } from '../binary-mode.js';
import type { Subscription } from '../broker.js';
import type { Link } from '../driver.js';
import { unavailable } from '../errors.js';
import type { Arrival, Inbox } from '../inbox.js';
import { nanoseconds, type Topology } from './topology.js';

// Short, so that a frozen member soon stops drawing messages.
const PULL_EXPIRES = 1000;
// Well under the 64 MB of unread data at which the server cuts a client off.
const PULL_BYTES = 16_000_000;
const REPLIES = { acked: Buffer.from('+ACK'), released: Buffer.from('-NAK') };

/** What a subscription shares with its broker. */
export interface NatsSession {
  connection: NatsConnection;
  topology: Topology;
  link: Link;
  timeout: number;
}

/**
 * Pulls messages as the inbox has room. It sends the pull requests itself: the client's `consume`
 * refills on receipt rather than on settlement, and its `fetch` cannot limit both count and bytes.
 */
export async function subscribe(session: NatsSession, inbox: Inbox): Promise<Subscription> {
  const { connection, topology, link, timeout } = session;
  const { clock, logger } = link.environment;
  const { options } = inbox;
  await topology.ensureGroup(options);
  let groupExists = true;
  let endPull: (() => void) | undefined;
  // Released while a request is open, a message could be sent straight back to a member that has left.
  const lastReleases: Msg[] = [];

  function receive(message: Msg): void {
    inbox.add(incoming(message), (settlement) => {
      if (settlement === 'expired' || connection.isClosed()) return;
      if (settlement === 'released' && inbox.closed) lastReleases.push(message);
      else message.respond(REPLIES[settlement]);
    });
  }

  /** Resolves when the request has been filled or has run out. */
  function pull(batch: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const reply = `_INBOX.${randomUUID()}`;
      const replies = connection.subscribe(reply, {
        max: batch,
        callback(error, message) {
          if (error) return end(error);
          if (!message.reply) return end(failureOf(message));
          receive(message);
          if (replies.getReceived() === batch) end();
        },
      });
      const timer = clock.setTimer(
        () => end(unavailable('NATS did not answer a request for messages.')),
        PULL_EXPIRES + timeout,
      );
      function end(error?: unknown): void {
        timer.cancel();
        // Draining lets messages that are already on their way arrive, to be handled or released.
        if (!replies.isClosed()) replies.drain().catch(() => replies.unsubscribe());
        if (error) reject(error);
        else resolve();
      }
      endPull = end;
      const request = { batch, max_bytes: PULL_BYTES, expires: nanoseconds(PULL_EXPIRES) };
      connection.publish(topology.pullSubjectOf(options), JSON.stringify(request), { reply });
    });
  }

  // Waiting a moment for a quarter of the inbox to empty saves a request for each ack.
  const worthPulling = (): boolean => inbox.room >= options.prefetch / 4;
  const loop = startLoop({
    name: `subscription to ${options.stream}`,
    async run() {
      if (!link.connected) return false;
      if (!groupExists) await topology.ensureGroup(options);
      groupExists = true;
      if (inbox.room > 0) await pull(inbox.room);
      return worthPulling();
    },
    onError: () => {
      groupExists = false;
    },
    interval: 50,
    clock,
    logger,
  });
  inbox.onRoom = () => {
    if (worthPulling()) loop.wake();
  };
  // The server that comes back may have lost its data.
  const stopWatching = link.emitter.on('disconnected', () => {
    groupExists = false;
    endPull?.();
  });

  return {
    async close() {
      stopWatching();
      const stopped = loop.stop();
      endPull?.();
      await stopped;
      // The first round trip brings the last messages, and the second carries their release.
      await flush(session);
      // Asking after the group clears out our request, which on 2.9 would swallow one of the releases.
      if (lastReleases.length > 0 && link.connected) {
        await topology.findGroup(options.stream, options.group).catch(() => undefined);
      }
      for (const message of lastReleases) message.respond(REPLIES.released);
      await flush(session);
    },
  };
}

/** Waits until the server has read what was sent. If it cannot, those messages time out instead. */
async function flush({ connection, link }: NatsSession): Promise<void> {
  if (link.connected) await connection.flush().catch(() => undefined);
}

function failureOf({ headers }: Msg): Error | undefined {
  const ranOut =
    headers?.code === 408 || /MaxBytes|Batch Completed/i.test(headers?.description ?? '');
  if (ranOut) return undefined;
  return unavailable(`NATS turned down a request for messages: ${headers?.status}.`);
}

function incoming({ data: body, headers, reply = '' }: Msg): Arrival {
  // The reply subject is $JS.ACK.stream.group.deliveries…, with two more parts first on newer servers.
  const parts = reply.split('.');
  const redelivered = parts[parts.length === 9 ? 4 : 6] !== '1';
  // Our own messages have a single header, and need no closer look.
  const names = headers?.keys() ?? [];
  if (!headers || names.length < 2) return { body, redelivered };
  const contentType = names.find((name) => name.toLowerCase() === 'content-type');
  // The CloudEvents binding for NATS percent-encodes header values.
  const entries = names.map((name) => [name, unescape(headers.get(name))] as const);
  const attributes = attributesOf(entries, contentType && headers.get(contentType));
  return { body, redelivered, attributes };
}
