import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import type { Delivery } from '../../events/brokers/broker.js';
import { type Checks, numbered, textOf, until } from './trial.js';

const ACK_TIMEOUT = 1000;

/** A message comes again when its time is up, and not while it is extended. */
export const timeoutChecks: Checks = {
  async 'delivers a message again after its ackTimeout, and survives the late ack'(trial) {
    const { received } = await trial.join({ ackTimeout: 500, hold: true });
    await trial.publish(numbered(1));
    // The first two may be a duplicate, which needs no timeout.
    await until('it comes again', () => received.length > 2);
    await trial.publish(numbered(1, 1));
    await until('later messages come', () => {
      for (const delivery of received) delivery.ack();
      return received.map(textOf).includes('{"n":1}');
    });
  },

  async 'gives a message to nobody again while it is extended, and does once it is not'(trial) {
    const received: Delivery[] = [];
    const options = {
      ackTimeout: ACK_TIMEOUT,
      onMessages: (some: Delivery[]) => void received.push(...some),
    };
    await Promise.all([trial.join(options), trial.join(options)]);
    let dropped: string | undefined;
    const timer = setInterval(() => {
      for (const delivery of received) if (textOf(delivery) !== dropped) delivery.extend?.();
    }, 50);
    try {
      await trial.publish(numbered(20));
      await trial.expect(numbered(20), { received });
      if (!received[0]?.extend) return;
      // Any duplicates come now.
      await pause(ACK_TIMEOUT / 4);
      const count = received.length;
      const repeats = () => received.slice(count).map(textOf);
      await pause(1.5 * ACK_TIMEOUT);
      assert.deepEqual(repeats(), []);

      dropped = textOf(received[0]);
      await until('the one that is left comes again', () => repeats().length > 0);
      assert.deepEqual(new Set(repeats()), new Set([dropped]));
    } finally {
      clearInterval(timer);
    }
  },

  async 'holds no more for delivering the same messages again and again'(trial) {
    const { received } = await trial.join({ prefetch: 5, ackTimeout: 200, hold: true });
    await trial.publish(numbered(50));
    await until('several rounds have timed out', () => {
      const { unsettled } = trial.broker.stats();
      assert.ok(unsettled <= 10, `It holds ${unsettled} messages with a prefetch of 5.`);
      return received.length >= 25;
    });
  },
};
