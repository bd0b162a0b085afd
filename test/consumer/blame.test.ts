import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listBlockedKeys } from '../../src/events/index.js';
import { httpClient } from '../../src/http/index.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { record } from './bank.js';
import { collect, createWorld, LEDGER, stopAfterTest } from './world.js';

const RAISE_CONFLICT = 'do $$ begin raise serialization_failure; end $$';
const blockEventLoop = (delay: number) =>
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, delay);

describeWith('postgres', 'whose fault a failure is', () => {
  const pg = usePostgres();

  /** Has one event handled until its key is blocked. */
  async function block(handler: (event: any, tx: any) => unknown, options: object = {}) {
    const world = await createWorld(await pg.open());
    const deposited = vi.fn(handler);
    const ledger = await world.start({ attempts: 3, handlers: { deposited }, ...options });
    await world.send(world.producer.event('alice', 70));
    await ledger.idle({ signal: AbortSignal.timeout(15_000) });
    const [blocked] = (await listBlockedKeys(world.db, LEDGER)).items;
    return { runs: deposited.mock.calls.length, ...blocked };
  }

  const MODES = ['exactly-once', 'at-least-once'];

  test.each(MODES)(
    'a handler’s own POST that is reset spends an attempt (%s)',
    async (delivery) => {
      let requests = 0;
      const server = createServer((request) => void (requests++, request.socket.resetAndDestroy()));
      await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
      onTestFinished(() => void server.close());
      const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const client = httpClient({ baseUrl });

      const result = await block(() => client.post('/charges'), { delivery });

      expect({ ...result, requests }).toMatchObject({ runs: 3, attempts: 3, requests: 3 });
    },
  );

  test.each(MODES)('so does a lost COMMIT in another database (%s)', async (delivery) => {
    const proxy = stopAfterTest(await startFaultProxy({ target: await pg.createDatabase() }));
    const other = await pg.open({ url: proxy.url });
    const commitElsewhere = () =>
      other.transaction(async (tx) => {
        await tx.query('select 1');
        proxy.loseReply({ to: /commit\0/ });
      });

    const result = await block(commitElsewhere, { delivery });

    expect(result).toMatchObject({ runs: 3, error: expect.stringContaining('during COMMIT') });
  });

  test.each(MODES)('and a serialization failure in another database (%s)', async (delivery) => {
    const other = await pg.open();

    expect(await block(() => other.query(RAISE_CONFLICT), { delivery })).toMatchObject({ runs: 3 });
  });

  test.each([
    ['a serialization failure', RAISE_CONFLICT],
    ['a lost connection', 'select pg_terminate_backend(pg_backend_pid())'],
  ])('%s that never stops recurring spends an attempt every fifth time', async (_, sql) => {
    const result = await block((_, tx) => tx.query(sql), { attempts: 2 });

    expect(result).toMatchObject({ runs: 10, attempts: 2, reason: 'failing' });
  });

  test.each([
    ['returns', () => {}],
    ['queries again', record],
  ])('a handler that blocks the event loop too long, then %s, spends one', async (_, next) => {
    const handler: typeof record = async (event, tx) => {
      await record(event, tx);
      blockEventLoop(700);
      await next(event, tx);
    };

    const result = await block(handler, { attempts: 1, handlerTimeout: 400 });

    expect(result).toMatchObject({ runs: 1, error: expect.stringContaining('longer than') });
  });

  test('an event that breaks its batch’s COMMIT is found, and the rest are handled', async () => {
    const world = await createWorld(await pg.open());
    await world.db.query(`
      create function hang_up() returns trigger language plpgsql
        as $$ begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(1); return null; end $$;
      create constraint trigger at_commit after insert on entry initially deferred
        for each row when (new.amount = 13) execute function hang_up()`);
    const { producer } = world;
    await world.send(...producer.events('a', [1, 2, 13]), ...producer.events('b', [1, 2]));

    const ledger = await world.start({ batch: 10, attempts: 1 });
    const blocked = collect(ledger, 'blocked');
    await ledger.idle({ signal: AbortSignal.timeout(15_000) });

    expect(await world.applied()).toEqual({ a: [1, 2], b: [1, 2] });
    expect(blocked).toMatchObject([{ key: 'a', sequence: 3 }]);
  });

  test('an error whose message is a list is recorded in words', async () => {
    const error = Object.assign(new Error(), { message: ['name is empty', 'age is negative'] });

    const result = await block(() => Promise.reject(error));

    expect(result).toMatchObject({ runs: 3, error: 'name is empty; age is negative' });
  });

  test('a failure reaches the logger with its stack and cause', async () => {
    const world = await createWorld(await pg.open());
    const error = new TypeError('no account', { cause: new Error('the root') });
    const deposited = vi.fn(record).mockRejectedValueOnce(error);
    const ledger = await world.start({ handlers: { deposited } });

    await world.send(world.producer.event('alice', 70));
    await ledger.idle();

    expect(world.logged).toMatchObject([{ fields: { ...LEDGER, key: 'alice', attempt: 1 } }]);
    expect((world.logged[0] as any).fields.err).toBe(error);
  });
});
