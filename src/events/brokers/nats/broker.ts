import { readOptions } from '../../../core/options.js';
import { loadPeer } from '../../../core/peer.js';
import { detached } from '../../../core/request-deadline.js';
import { messageOf } from '../../../core/thrown.js';
import type { Broker, OutgoingMessage } from '../broker.js';
import { createBroker, Link } from '../driver.js';
import { messageRefused, unavailable } from '../errors.js';
import { connect } from './connect.js';
import { type NatsBrokerOptions, natsRules } from './options.js';
import { closeConnection } from './sockets.js';
import { subscribe } from './subscription.js';
import { Topology } from './topology.js';

const MESSAGE_TOO_LARGE = 10054;

/** Connects to NATS JetStream. It rejects if no server answers, and after that reconnects for ever. */
export async function natsBroker(options: NatsBrokerOptions): Promise<Broker> {
  const settings = readOptions('natsBroker', options, natsRules);
  const { timeout, domain, clock, logger } = settings;
  const jetstream = await loadPeer('@nats-io/jetstream', () => import('@nats-io/jetstream'));
  const link = new Link('nats', { clock, logger });
  const connection = await detached(() => connect(settings, link));
  const manager = await jetstream
    .jetstreamManager(connection, { timeout, domain })
    .catch(async (error: unknown) => {
      await closeConnection(connection, settings);
      const advice = 'Start the server with --jetstream, and enable it for this account.';
      throw unavailable(`Could not use JetStream: ${messageOf(error)}. ${advice}`, error);
    });
  const client = manager.jetstream();
  const topology = new Topology(manager, settings);

  /** Without a connection the client would drop the request, and wait for its timeout. */
  function checkConnected(): void {
    if (!link.connected) throw unavailable('The connection to NATS is down. It is being restored.');
  }

  async function send(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    const subject = topology.subjectOf(stream);
    await Promise.all(messages.map(({ id, body }) => client.publish(subject, body, { msgID: id })));
  }

  async function publish(stream: string, messages: readonly OutgoingMessage[]): Promise<void> {
    checkConnected();
    try {
      await send(stream, messages).catch(async (error: unknown) => {
        // Nothing listens on the subject: the stream is new, or the server has lost it.
        if (!isUnanswered(error)) throw error;
        await topology.ensureStream(stream);
        await send(stream, messages);
      });
    } catch (error) {
      const { code } = error as { code?: unknown };
      const tooLarge = code === MESSAGE_TOO_LARGE || messageOf(error).includes('max_payload');
      if (!tooLarge) throw error;
      throw messageRefused(
        "it is over the server's max_payload or the stream's max_msg_size",
        error,
      );
    }
  }

  return createBroker(link, {
    publish,
    subscribe: (inbox) => subscribe({ connection, topology, link, timeout }, inbox),
    async backlog(stream, group) {
      checkConnected();
      const info = await topology.findGroup(stream, group);
      if (info) return info.num_pending + info.num_ack_pending;
      return (await topology.findStream(stream))?.state.messages ?? 0;
    },
    async hasBeginning(stream) {
      checkConnected();
      return ((await topology.findStream(stream))?.state.first_seq ?? 0) <= 1;
    },
    close: () => closeConnection(connection, settings),
  });
}

/** The JetStream client renames "no responders" only when it is of the same version as the transport. */
function isUnanswered(error: unknown): boolean {
  const failure = error as Error & { isNoResponders?: () => boolean };
  return failure.name === 'JetStreamNotEnabled' || failure.isNoResponders?.() === true;
}
