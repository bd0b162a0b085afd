import { expect, expectTypeOf, test } from 'vitest';
import { z } from 'zod';
import { defineStream, payload, startConsumer } from '../../src/events/index.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { createWorld, stopAfterTest } from './world.js';

test.each([
  ['a b', { x: payload() }, 'the name must be'],
  ['a', {}, 'at least one type'],
  ['a', z.object({}), 'at least one type'],
  ['a', { x: payload }, 'needs a Standard Schema or payload<Data>(), not a function'],
  ['a', { '': payload() }, 'not empty'],
])('defineStream refuses %j with %o', (name, types, message) => {
  expect(() => defineStream(name, types as never)).toThrow(message);
});

describeWith('postgres', 'startConsumer', () => {
  const pg = usePostgres();

  test('refuses options that would lose or mishandle events', async () => {
    const world = await createWorld(await pg.open());
    const refusals: [object, string][] = [
      [{ handlers: { deposted: record } }, 'a handler for "deposted"'],
      [{ handlers: {} }, 'every event would be passed over'],
      [{ handlers: { deposited: 1 } }, 'handlers.deposited must be a function'],
      [{ group: undefined }, 'group is required'],
      [{ stream: 'accounts' }, 'made by defineStream'],
      [{ batch: 0 }, 'batch must be'],
      [{ batch: 2, delivery: 'at-least-once' }, 'Leave one out'],
      [{ retries: 3 }, 'no option "retries"'],
    ];
    for (const [options, message] of refusals)
      await expect(world.start(options)).rejects.toThrow(message);
  });

  test("gives a handler its schema's output, typed, and may be an instance's method", async () => {
    const { common, producer, send } = await createWorld(await pg.open());
    const schema = z.object({ amount: z.number() }).transform(async ({ amount }) => BigInt(amount));
    const stream = defineStream('accounts', { deposited: schema });
    class Totals {
      total = 0n;
      deposited({ data }: { data: bigint }) {
        this.total += data;
      }
    }
    const handlers = new Totals();
    const ledger = stopAfterTest(await startConsumer({ ...common, stream, group: 'a', handlers }));
    const typed = await startConsumer({
      ...common,
      stream,
      group: 'b',
      handlers: { deposited: (event) => expectTypeOf(event.data).toEqualTypeOf<bigint>() },
    });
    await typed.stop();
    await send(producer.event('alice', 7));
    await ledger.idle();
    expect(handlers.total).toBe(7n);
  });
});
