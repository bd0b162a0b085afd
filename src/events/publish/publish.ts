import { KeyedMutex } from '../../background/mutex.js';
import { joinTransaction, type TransactionHandle } from '../../database/adapters/join.js';
import type { NewEvent, PublishedEvent, StreamDefinition } from '../types.js';
import { append } from './append.js';
import { prepare } from './prepare.js';
import { OUTBOX_CHANNEL, outboxSchema } from './schema.js';

/** Calls on one transaction that were not awaited one by one keep their order, however long each schema takes. */
const mutex = new KeyedMutex<object>(new WeakMap());

/** Writes an event to the outbox in the caller's transaction. It is sent if that commits. */
export async function publishEvent(
  handle: TransactionHandle,
  stream: StreamDefinition,
  event: NewEvent,
): Promise<PublishedEvent> {
  const [published] = await publishEvents(handle, stream, [event]);
  return published as PublishedEvent;
}

/** Writes several events in one statement, in the order given. If one is refused, none is written. */
export async function publishEvents(
  handle: TransactionHandle,
  stream: StreamDefinition,
  events: readonly NewEvent[],
): Promise<PublishedEvent[]> {
  const tx = joinTransaction(handle, 'publish');
  if (events.length === 0) return [];
  const checked = Promise.all(events.map((event) => prepare(stream, event)));
  const sent = mutex.run(handle, async () => {
    const prepared = await checked;
    await tx.ensure(outboxSchema);
    tx.notify(OUTBOX_CHANNEL);
    // Wrapped, so that the next call is sent without waiting for this one's answer.
    return { written: append(tx, stream.name, prepared) };
  });
  // A refusal does not wait for its turn.
  const [{ written }] = await Promise.all([sent, checked]);
  return written;
}
