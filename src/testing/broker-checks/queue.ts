import assert from 'node:assert/strict';
import { type Checks, numbered, until } from './trial.js';

/** What a queue does, and a partitioned log need not. */
export const queueChecks: Checks = {
  async 'gives a member no more than its prefetch, and the rest to the others'(trial) {
    const stalled = await trial.join({ prefetch: 5, hold: true });
    await trial.publish(numbered(100));
    await until('the first member is full', () => stalled.received.length >= 5);
    await trial.expect(numbered(100), stalled, await trial.join());
    assert.equal(stalled.received.length, 5);
    assert.ok(
      (await trial.broker.backlog(trial.stream, 'first')) >= 5,
      'Held messages are backlog.',
    );
  },

  async 'is not stopped by thousands of unacknowledged messages'(trial) {
    const stalled = await trial.join({ prefetch: 1500, hold: true });
    await trial.publish(numbered(1600));
    await until('the first member is full', () => stalled.received.length >= 1500);
    await trial.expect(numbered(1600), stalled, await trial.join());
  },

  async 'marks a message that it delivers again'(trial) {
    const { received } = await trial.join({ hold: true });
    await trial.publish(numbered(1));
    await until('it is delivered', () => received.length > 0);
    received[0]?.release();
    await until('it comes marked', () => received.some(({ redelivered }) => redelivered));
  },
};
