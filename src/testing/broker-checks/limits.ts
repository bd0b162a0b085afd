import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { type Checks, type Member, numbered, textOf, until } from './trial.js';

const LARGE = 500_000;

/** Waits until a member holds at least `least` messages, and checks that it is given no more than `most`. */
async function expectHeld({ received }: Member, least: number, most: number): Promise<void> {
  await until(`it holds ${least} messages`, () => received.length >= least);
  await pause(300);
  assert.ok(received.length <= most, `It holds ${received.length} messages, over ${most}.`);
}

function acknowledge({ received }: Member): string[] {
  for (const delivery of received) delivery.ack();
  return received.splice(0).map(textOf);
}

/** Acknowledges whatever comes, until all of these have. */
async function finish(member: Member, bodies: string[]): Promise<void> {
  const missing = new Set(bodies);
  await until('all of the messages arrive', () => {
    for (const body of acknowledge(member)) missing.delete(body);
    return missing.size === 0;
  });
}

/** A member holds no more than twice its limit, and one message. */
export const limitChecks: Checks = {
  async 'keeps to a count from the first message, and as it grows and shrinks'(trial) {
    await trial.publish(numbered(400));
    const member = await trial.join({ prefetch: 300, limit: { messages: 3 }, hold: true });
    if (!member.limit) return expectHeld(member, 300, 600);
    await expectHeld(member, 3, 6);
    member.limit({ messages: 100 });
    await expectHeld(member, 100, 200);
    member.limit({ messages: 10 });
    // The server may have to be told.
    await pause(300);
    const done = new Set(acknowledge(member));
    await expectHeld(member, 10, 20);
    await finish(
      member,
      numbered(400).filter((body) => !done.has(body)),
    );
  },

  async 'keeps to a count that shrinks while no message waits'(trial) {
    const member = await trial.join({ hold: true });
    if (!member.limit) return;
    await trial.publish(numbered(20));
    await finish(member, numbered(20));
    member.limit({ messages: 2 });
    await pause(300);
    acknowledge(member);
    await trial.publish(numbered(100, 20));
    await expectHeld(member, 2, 4);
  },

  async 'keeps to a size, also when large messages follow small ones'(trial) {
    const member = await trial.join({ limit: { bytes: 8 * LARGE }, hold: true });
    if (!member.limit) return;
    await trial.publish(numbered(200));
    await finish(member, numbered(200));
    await pause(100);
    acknowledge(member);
    const large = numbered(30, 200, LARGE);
    await trial.publish(large);
    await expectHeld(member, 7, 17);
    await finish(member, large);
  },

  async 'delivers messages that are over its size limit, one after another'(trial) {
    const large = numbered(6, 0, LARGE);
    await trial.publish(large);
    const member = await trial.join({ limit: { bytes: 1000 }, hold: true });
    if (member.limit) await expectHeld(member, 1, 1);
    await finish(member, large);
  },

  async 'loses nothing, and keeps delivering, while its limit changes all the time'(trial) {
    await trial.publish(numbered(1000));
    const member = await trial.join();
    let changes = 0;
    const timer = setInterval(() => member.limit?.({ messages: 1 + ((changes += 37) % 200) }), 2);
    await trial.expect(numbered(1000), member).finally(() => clearInterval(timer));
    await trial.drained();
  },
};
