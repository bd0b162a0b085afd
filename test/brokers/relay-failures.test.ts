import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { outboxStatus, replayEvents } from '../../src/events/relay/index.js';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { startNats } from '../support/nats.js';
import { usePostgres } from '../support/use-postgres.js';
import { closing, listen, note, recordingLogger, relayFor } from './support.js';

describeWith(['postgres', 'nats'], 'the relay on JetStream', () => {
  const postgres = usePostgres();

  async function setUp(config?: string) {
    const logger = recordingLogger();
    const nats = await startNats({ config });
    onTestFinished(() => nats.stop());
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url, logger });
    return { nats, url, db, broker: await closing(natsBroker({ servers: nats.url, logger })) };
  }

  test.each(['kill', 'freeze'] as const)('takes over in mid-batch after a %s', async (fate) => {
    const { nats, url, db, broker } = await setUp();
    await note(db, ['a', 'a', 'a']);
    const child = startChild(new URL('relay-process.ts', import.meta.url), {
      args: [url, nats.url],
    });
    onTestFinished(() => child.stop());
    await child.message();
    await child[fate]();
    await relayFor({ db, broker });
    await expect.poll((await listen(broker, 'notes')).events).toEqual(['a#1', 'a#2', 'a#3']);
  });

  test('replays inside the duplicate window, twice', async () => {
    const { db, broker } = await setUp();
    const listener = await listen(broker, 'notes');
    const relay = await relayFor({ db, broker });
    await note(db, ['a.b *']);
    for (let replay = 0; replay < 2; replay++) {
      await relay.idle();
      await replayEvents(db, { stream: 'notes' });
    }
    await expect.poll(listener.events).toEqual(Array(3).fill('a.b *#1'));
  });

  test('shows, and can replay, a last event that the server confirmed and then lost', async () => {
    const { nats, db, broker } = await setUp();
    const first = await relayFor({ db, broker });
    const [lost] = await note(db, ['a']);
    await first.idle();
    await first.stop();
    await nats.kill();
    await rm(join(nats.directory, 'jetstream'), { recursive: true });
    await nats.start();
    await expect.poll(() => broker.hasBeginning('notes')).toBe(true);

    const listener = await listen(broker, 'notes');
    await relayFor({ db, broker, announceHeadsAfter: ['100ms'] });
    await expect
      .poll(listener.envelopes)
      .toEqual([{ kind: 'heads', heads: [{ key: 'a', ...lost }] }]);
    await replayEvents(db, { stream: 'notes', key: 'a' });
    await expect.poll(listener.events).toEqual(['a#1']);
  });

  test('outlasts an outage of the broker, and then of the database', async () => {
    const { nats, db, broker } = await setUp();
    const listener = await listen(broker, 'notes');
    const relay = await relayFor({ db, broker });
    await nats.kill();
    await note(db, ['a']);
    await expect.poll(() => relay.stats().failures).toBeGreaterThan(0);
    await postgres.server.kill();
    await nats.start();
    await postgres.server.start();
    await expect.poll(() => outboxStatus(db)).toEqual([]);
    await note(db, ['a']);
    await expect.poll(listener.events).toEqual(['a#1', 'a#2']);
  });

  test('goes on around an event, and splits heads, that are over a lowered max_payload', async () => {
    const { db, broker } = await setUp('max_payload: 2048');
    const listener = await listen(broker, 'notes');
    await note(db, ['large'], 'x'.repeat(3000));
    await note(
      db,
      Array.from({ length: 100 }, (_, index) => `key-${index}`),
    );
    const relay = await relayFor({ db, broker, announceHeadsAfter: ['50ms'] });
    await expect
      .poll(() => relay.stats())
      .toMatchObject({ sent: 100, refused: 1, headsAnnounced: 100 });
    await expect.poll(() => listener.events().length).toBe(100);
  });
});
