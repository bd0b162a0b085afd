import {
  bulkhead,
  type CircuitState,
  cache,
  circuitBreaker,
  definePolicy,
  fallback,
  gather,
  type Policy,
  partitioned,
  pipeline,
  retry,
  type Settled,
  standard,
  timeout,
} from 'trysail';
import { expectTypeOf } from 'vitest';

const count = async (): Promise<number> => 1;
const guarded = pipeline(
  timeout('1s'),
  retry({ idempotent: true }),
  circuitBreaker(),
  bulkhead({ running: 1 }),
);

expectTypeOf(await guarded.run(count)).toEqualTypeOf<number>();
expectTypeOf(await standard({ idempotent: true }).run(count)).toEqualTypeOf<number>();
expectTypeOf(await pipeline().run(count)).toEqualTypeOf<number>();
expectTypeOf(await pipeline(fallback(null), guarded).run(count)).toEqualTypeOf<number | null>();
expectTypeOf(
  await pipeline(
    { name: 'a' },
    fallback(async () => 'none'),
    guarded,
  ).run(count),
).toEqualTypeOf<number | string>();
expectTypeOf(await partitioned(() => fallback(null)).run(count)).toEqualTypeOf<number | null>();
expectTypeOf(await guarded.settle(count)).toEqualTypeOf<Settled<number>>();
expectTypeOf(guarded.wrap((_call, id: string) => id.length)).toEqualTypeOf<
  (id: string) => Promise<number>
>();

expectTypeOf(
  await definePolicy(async (call, next) => next(call)).run(count),
).toEqualTypeOf<number>();
expectTypeOf(
  await definePolicy((call, next) => next(call).catch(() => null)).run(count),
).toEqualTypeOf<number | null>();

const cached = pipeline(timeout('1s'), cache<number>({ ttl: '1s' }));
expectTypeOf(await cached.run(count)).toEqualTypeOf<number>();
// @ts-expect-error A cache of numbers cannot load text.
await cached.run(() => 'text');
const untilOk = pipeline(retry({ idempotent: true, whenResult: (reply: Response) => !reply.ok }));
// @ts-expect-error `whenResult` fixes what the action returns.
await untilOk.run(count);
// @ts-expect-error `verify` must give what the action would have.
await guarded.run(count, { verify: () => ({ state: 'done', value: 'text' }) });

const { values } = await gather({ count, name: () => 'text' as string }, { timeout: '1s' });
expectTypeOf(values).toEqualTypeOf<{ count?: number; name?: string }>();

pipeline(guarded).on('stateChanged', ({ to }) => expectTypeOf(to).toEqualTypeOf<CircuitState>());
// @ts-expect-error No member has this event.
guarded.on('fellBack', () => {});
// @ts-expect-error `idempotent` must be stated.
retry({ attempts: 3 });
// @ts-expect-error Not a duration.
timeout('1 second');

expectTypeOf(guarded).toExtend<Policy>();
expectTypeOf(fallback(0)).not.toExtend<Policy>();
