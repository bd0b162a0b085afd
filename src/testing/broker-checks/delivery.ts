import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { Delivery } from '../../events/brokers/broker.js';
import { MAX_DATA_BYTES } from '../../events/limits.js';
import { type Checks, numbered, textOf, until } from './trial.js';

/** Every message reaches every group, unchanged. */
export const deliveryChecks: Checks = {
  async 'delivers every message to every group'(trial) {
    const groups = [await trial.join(), await trial.join({ group: 'second' })];
    await trial.publish(numbered(500));
    for (const member of groups) await trial.expect(numbered(500), member);
  },

  async 'starts a new group at the beginning, even after another has finished'(trial) {
    await trial.publish(numbered(600));
    await trial.expect(numbered(600), await trial.join());
    await trial.drained();
    await trial.expect(numbered(600), await trial.join({ group: 'late' }));
    assert.equal(await trial.broker.hasBeginning(trial.stream), true);
  },

  async 'loses nothing that is published while several members create a group'(trial) {
    const joining = Promise.all([trial.join(), trial.join(), trial.join()]);
    const publishing = async (): Promise<void> => {
      for (const body of numbered(50)) await trial.publish([body]);
    };
    const [members] = await Promise.all([joining, publishing()]);
    await trial.expect(numbered(50), ...members);
  },

  async 'keeps streams apart, also within one batch'(trial) {
    const streams = [trial.stream, `${trial.stream}_2`];
    await trial.broker.publish(
      streams.map((stream) => ({ stream, id: randomUUID(), body: `"${stream}"` })),
    );
    for (const stream of streams) await trial.expect([`"${stream}"`], await trial.join({ stream }));
  },

  async 'carries any JSON unchanged, up to the largest event'(trial) {
    const texts = ['a.b *> \r\n\0\\ \'"{}', 'é 日本 🙂', 'x'.repeat(MAX_DATA_BYTES + 10_000)];
    const bodies = texts.map((text) => JSON.stringify(text));
    await trial.publish(bodies);
    await trial.expect(bodies, await trial.join());
  },

  async 'keeps and counts messages while a group is away, and does not repeat acknowledged ones'(
    trial,
  ) {
    const before = await trial.join();
    await trial.publish(numbered(20));
    await trial.expect(numbered(20), before);
    await trial.drained();
    await before.close();
    await trial.publish(numbered(20, 20));
    await until(
      'the backlog counts them',
      async () => (await trial.broker.backlog(trial.stream, 'first')) >= 20,
    );
    await trial.expect(numbered(20, 20), await trial.join());
    await trial.drained();
  },

  async 'hands what a closed member held to another, without waiting for the timeout'(trial) {
    const leaving = await trial.join({ hold: true });
    await trial.publish(numbered(10));
    await trial.expect(numbered(10), leaving);
    await Promise.all([leaving.close(), leaving.close()]);
    const count = leaving.received.length;
    await trial.expect(numbered(10), await trial.join());
    assert.equal(leaving.received.length, count);
  },

  async 'keeps what a member holds when others join its group'(trial) {
    const leaving = await trial.join({ hold: true });
    await trial.publish(numbered(40));
    await trial.expect(numbered(40), leaving);
    const joined = [await trial.join(), await trial.join()];
    await leaving.close();
    await trial.expect(numbered(40), ...joined);
    await trial.drained();
  },

  async 'keeps a message that is not acknowledged when later ones are'(trial) {
    const leaving = await trial.join({ hold: true });
    await trial.publish(numbered(20));
    await trial.expect(numbered(20), leaving);
    const kept = textOf(leaving.received[0] as Delivery);
    for (const delivery of leaving.received.reverse())
      if (textOf(delivery) !== kept) delivery.ack();
    await leaving.close();
    const { received } = await trial.join();
    await until('it comes again', () => received.map(textOf).includes(kept));
    await trial.drained();
  },

  async 'delivers a released message again, however often'(trial) {
    const { received } = await trial.join({ hold: true });
    await trial.publish(numbered(1));
    for (let index = 0; index < 25; index++) {
      await until('it is delivered', () => received.length > index);
      received[index]?.release();
      received[index]?.ack();
    }
    assert.equal(received[0]?.redelivered, false);
  },

  async 'delivers a body again when it is published under a new id'(trial) {
    const member = await trial.join();
    await trial.publish(numbered(1));
    await trial.expect(numbered(1), member);
    await trial.drained();
    member.received.length = 0;
    await trial.publish(numbered(1));
    await trial.expect(numbered(1), member);
  },

  async 'refuses to work once closed'(trial) {
    await trial.join();
    await trial.publish([]);
    await trial.broker.close();
    await assert.rejects(trial.publish(numbered(1)));
    await assert.rejects(trial.join());
    assert.equal(trial.broker.stats().connected, false);
  },
};
