import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { createWorld, upTo } from '../consumer/world.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { logBroker } from './log-broker.js';

describeWith('postgres', 'a consumer on a partitioned log', () => {
  const postgres = usePostgres();

  test('handles each event once and in order while instances join and leave', async () => {
    const world = await createWorld(await postgres.open(), logBroker());
    const keys = upTo(12).map(String);
    const messages = upTo(60).flatMap((amount) =>
      keys.map((key) => {
        const body = world.producer.event(key, amount);
        return { stream: 'accounts', id: randomUUID(), key, body };
      }),
    );
    const publishThird = () => world.broker.publish(messages.splice(0, 240));

    const first = await world.start();
    await publishThird();
    const second = await world.start();
    await publishThird();
    const third = await world.start();
    await first.stop();
    await publishThird();
    await Promise.all([second.idle(), third.idle()]);

    expect(await world.applied()).toEqual(Object.fromEntries(keys.map((key) => [key, upTo(60)])));
    expect(await world.broker.backlog('accounts', 'ledger')).toBe(0);
  });
});
