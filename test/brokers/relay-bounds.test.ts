import { expect, onTestFinished, test, vi } from 'vitest';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { manualClock } from '../../src/testing/manual-clock.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { note, recordingLogger, relayFor } from './support.js';

describeWith('postgres', "the relay's bounds", () => {
  const postgres = usePostgres();

  test('sends and replays 160 events of 900 kB on a heap of 128 MB', async () => {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    for (let key = 0; key < 160; key++) await note(db, [`${key}`], 'x'.repeat(900_000));
    const child = startChild(new URL('relay-large-process.ts', import.meta.url), {
      args: [url],
      execArgv: ['--max-old-space-size=128'],
    });
    onTestFinished(() => child.stop());
    expect(await child.message()).toEqual({ events: 320, large: 320 });
  });

  test("gives the broker each event's key", async () => {
    const db = await postgres.open();
    const publish = vi.fn(async () => {});
    await note(db, ['a', 'b']);
    await (await relayFor({ db, broker: { ...memoryBroker(), publish } })).idle();
    expect(publish.mock.calls).toMatchObject([[[{ key: 'a' }, { key: 'b' }]]]);
  });

  test('stops within 4 s when neither the broker nor the database answers', async () => {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    const db = await postgres.open({ url: proxy.url, logger: recordingLogger() });
    const clock = manualClock();
    const publish = vi.fn(() => new Promise<void>(() => {}));
    await note(db, ['a']);
    const relay = await relayFor({ db, clock, broker: { ...memoryBroker(), publish } });
    onTestFinished(() => proxy.stop());
    await expect.poll(() => publish).toHaveBeenCalled();
    proxy.blackHole();
    const stopped = vi.fn();
    void relay.stop().then(stopped);
    await clock.advance(4000);
    expect(stopped).toHaveBeenCalled();
  });
});
