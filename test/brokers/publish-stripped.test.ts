import { randomUUID } from 'node:crypto';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import * as v from 'valibot';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { defineStream, startConsumer } from '../../src/events/index.js';
import { memoryBroker } from '../../src/testing/memory-broker.js';
import { stopAfterTest } from '../consumer/world.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { closing, relayFor } from './support.js';

class Sealed {
  readonly #content: unknown;
  constructor(content: unknown) {
    this.#content = content;
  }
  open(): unknown {
    return this.#content;
  }
}

const card = '4242424242424242';
const Paid = z.object({ amount: z.number() });
const ByCard = z.object({ card: z.string(), by: z.literal('card') });
const Cents = Paid.transform(({ amount }) => ({ cents: amount * 100 }));
const many = <Item>(make: (index: number) => Item) =>
  Array.from({ length: 500 }, (_, n) => make(n));
const lowerCased = (data: unknown) =>
  Object.fromEntries(Object.entries(data as object).map(([name, x]) => [name.toLowerCase(), x]));

/** A schema, what is published, and what must be stored. */
const CASES: Record<string, [StandardSchemaV1, unknown, unknown]> = {
  'an object': [Paid, { amount: 1, card }, { amount: 1 }],
  'Zod 3': [z3.object({ amount: z3.number() }), { amount: 1, card }, { amount: 1 }],
  Valibot: [v.object({ amount: v.number() }), { amount: 1, card }, { amount: 1 }],
  'a tuple that ignores the rest': [v.tuple([v.number()]), [1, card], [1]],
  'an object with no fields': [z.object({}), { card }, {}],
  'nested arrays and records': [
    z.object({ lines: z.array(z.record(z.string(), Paid)) }),
    { lines: [{ a: { amount: 1, card } }, { b: { amount: 2 } }], payer: { card } },
    { lines: [{ a: { amount: 1 } }, { b: { amount: 2 } }] },
  ],
  'a transform that must run once': [
    z.object({ amount: z.number().transform((amount) => amount * 100) }),
    { amount: 1, card },
    { amount: 1 },
  ],
  'a coercion and a default': [
    z.object({ at: z.coerce.date(), n: z.coerce.number(), unit: z.string().default('kg') }),
    { at: new Date(0), n: '7', card },
    { at: '1970-01-01T00:00:00.000Z', n: '7' },
  ],
  'a rename of a field that equals its default': [
    z.object({ the_unit: z.string().default('kg') }).transform((x) => ({ unit: x.the_unit })),
    { the_unit: 'kg', card },
    { the_unit: 'kg' },
  ],
  'a rename in a long array': [
    z.array(Cents),
    many((amount) => ({ amount, card })),
    many((amount) => ({ amount })),
  ],
  'a transform that adds the stripped name': [
    Paid.transform((paid) => ({ ...paid, card: 'hidden' })),
    { amount: 1, card },
    { amount: 1 },
  ],
  'a union whose other branch has the field': [
    z.array(z.union([ByCard, Cents])),
    many((n) => (n % 2 ? { by: 'card', card: 'kept' } : { amount: n, by: 'cash', card })),
    many((n) => (n % 2 ? { by: 'card', card: 'kept' } : { amount: n })),
  ],
  'a preprocessor that reads everything': [
    z.preprocess(lowerCased, Cents),
    { AMOUNT: 1, CARD: card, PAYER: { card } },
    { AMOUNT: 1 },
  ],
  'a preprocessor that changes its input': [
    z.preprocess((data: any) => (delete data.card, data.amount++, data), z.any()),
    { amount: 1, card },
    { amount: 1 },
  ],
  'parts that are passed on unchecked': [
    z.object({
      any: z.unknown(),
      loose: Paid.loose().readonly(),
      peeked: z.custom((data: any) => data.id > 0),
    }),
    { any: { a: [1] }, loose: { amount: 1, b: {} }, peeked: { id: 1, c: 3 }, card },
    { any: { a: [1] }, loose: { amount: 1, b: {} }, peeked: { id: 1, c: 3 } },
  ],
  'a class with private fields': [
    z.object({ note: z.string().optional(), any: z.unknown() }).transform((x) => new Sealed(x)),
    { note: 'kept', any: { a: 1 }, card },
    { note: 'kept', any: { a: 1 } },
  ],
  'an async check': [Paid.refine(async () => true), { amount: 1, card }, { amount: 1 }],
  'a field named __proto__': [Paid, JSON.parse('{"amount":1,"__proto__":{"a":1}}'), { amount: 1 }],
};

describeWith('postgres', 'data that its schema strips', () => {
  const postgres = usePostgres();

  async function roundTrip(schema: StandardSchemaV1, data: unknown) {
    const db = await postgres.open();
    const broker = await closing(memoryBroker());
    const stream = defineStream('payments', { paid: schema });
    await db.transaction((tx) => stream.publish(tx, { key: 'a', type: 'paid', data }));
    const { rows } = await db.query<{ data: string }>('select data from trysail.outbox');
    await relayFor({ db, broker });
    const paid = vi.fn();
    stopAfterTest(await startConsumer({ db, broker, stream, group: 'books', handlers: { paid } }));
    await vi.waitUntil(() => paid.mock.lastCall, { timeout: 30_000, interval: 5 });
    return { stored: JSON.parse(rows[0]?.data ?? ''), handled: paid.mock.lastCall?.[0].data };
  }

  test.for(Object.entries(CASES))('is not stored: %s', async ([, [schema, data, expected]]) => {
    const { stored, handled } = await roundTrip(schema, data);

    expect(stored).toEqual(expected);
    const whole = await schema['~standard'].validate(JSON.parse(JSON.stringify(data)));
    expect(handled).toEqual((whole as { value: unknown }).value);
    if (handled instanceof Sealed) expect(handled.open()).toEqual(expected);
  });

  test('is not stored when the output differs on each run', async () => {
    const schema = z
      .object({ id: z.string().default(() => randomUUID()), days: z.number().default(0) })
      .transform(({ id, days }) => ({ id, until: days + Math.random() }));

    const { stored, handled } = await roundTrip(schema, { days: 7, card });

    expect(stored).toEqual({ days: 7 });
    expect(Math.floor(handled.until)).toBe(7);
  });
});
