import { joinTransaction, type TransactionHandle } from '../../database/adapters/join.js';
import type { NewEvent, PublishedEvent, StreamDefinition } from '../types.js';
import { append } from './append.js';
import { prepare } from './prepare.js';
import { OUTBOX_CHANNEL, outboxSchema } from './schema.js';

/** By transaction: settles once its latest publish has been sent to the database, or refused. */
const lastPublishes = new WeakMap<object, Promise<unknown>>();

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
  // Calls that were not awaited one by one keep their order, however long each schema takes.
  const before = lastPublishes.get(handle);
  const checked = Promise.all(events.map((event) => prepare(stream, event)));
  const sent = Promise.all([checked, before]).then(async ([prepared]) => {
    await tx.ensure(outboxSchema);
    tx.notify(OUTBOX_CHANNEL);
    return { written: append(tx, stream.name, prepared) };
  });
  lastPublishes.set(
    handle,
    sent.then(
      () => undefined,
      () => before,
    ),
  );
  return (await sent).written;
}
