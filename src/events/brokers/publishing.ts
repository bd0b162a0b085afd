import type { OutgoingMessage } from './broker.js';
import { BrokerError } from './errors.js';

const BATCH_MESSAGES = 5000;
const BATCH_BYTES = 8_000_000;
const MAX_PENDING_BYTES = 64_000_000;

// Sizes here are in characters, which is near enough for a bound and costs nothing to count.

/** Splits messages into the batches that a driver is given, as its client copies all that it sends. */
export function* batchesOf(messages: readonly OutgoingMessage[]): Generator<OutgoingMessage[]> {
  let batch: OutgoingMessage[] = [];
  let bytes = 0;
  for (const message of messages) {
    bytes += message.body.length;
    if (batch.length === BATCH_MESSAGES || (bytes > BATCH_BYTES && batch.length > 0)) {
      yield batch;
      [batch, bytes] = [[], message.body.length];
    }
    batch.push(message);
  }
  if (batch.length > 0) yield batch;
}

/** Turns publishes away while too much waits for the server, so that a silent one cannot fill the heap. */
export class PendingPublishes {
  private bytes = 0;

  async run(messages: readonly OutgoingMessage[], publish: () => Promise<void>): Promise<void> {
    if (this.bytes >= MAX_PENDING_BYTES) {
      const details = { code: 'BROKER_UNAVAILABLE', outcome: 'not-run' } as const;
      throw new BrokerError(
        'Cannot publish: 64 MB of messages already wait for the broker.',
        details,
      );
    }
    const bytes = messages.reduce((sum, { body }) => sum + body.length, 0);
    this.bytes += bytes;
    await publish().finally(() => (this.bytes -= bytes));
  }
}
