import { randomUUID } from 'node:crypto';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Logger } from 'trysail';
import { type Database, openDatabase } from 'trysail/database';
import { defineStream, outboxSchema, payload, startConsumer, startRelay } from 'trysail/events';
import { memoryBroker } from 'trysail/testing';
import { afterAll, beforeAll } from 'vitest';
import { writeEvent } from '../../src/events/envelope/write.js';
import { usePostgres } from '../support/use-postgres.js';

export type EventsWorld = ReturnType<typeof createWorld>;

export const schemaOf = (validate: any): StandardSchemaV1 => ({
  '~standard': { version: 1, vendor: 'test', validate },
});

/** A stream and a broker of their own, in a database that a whole file shares. */
function createWorld(db: Database, logger: Logger, schema: StandardSchemaV1) {
  const stream = defineStream(`s${randomUUID()}`, { noted: schema });
  const broker = memoryBroker({ duplicate: 0, reorder: 0 });
  const started: { stop(): Promise<void> }[] = [];
  const backoff = { initial: 1, max: 5 };
  const common = { db, broker, stream, logger, backoff, attempts: 1, pollInterval: 25 };
  const keep = <Part extends (typeof started)[number]>(part: Part) => (started.push(part), part);
  return {
    ...common,
    common,
    keep,
    target: { stream: stream.name, group: 'readers' },
    consume: async (options: object) =>
      keep(
        await startConsumer({ ...common, group: 'readers', handlers: { noted() {} }, ...options }),
      ),
    relay: async (options?: object) =>
      keep(await startRelay({ db, broker, logger, backoff, ...options })),
    publish: () => db.transaction((tx) => stream.publish(tx, { key: 'a', type: 'noted', data: 1 })),
    /** Puts each key's first event on the broker. */
    send: (...keys: string[]) =>
      broker.publish(
        keys.map((key) => {
          const link = { key, id: key, sequence: 1, previousId: null, traceparent: null };
          const time = new Date().toISOString();
          const body = writeEvent({ ...link, stream: stream.name, type: 'noted', time, json: '1' });
          return { stream: stream.name, id: key, body };
        }),
      ),
    async end() {
      await Promise.allSettled(started.map((part) => part.stop()));
      await broker.close();
      await db.query('delete from trysail.outbox');
    },
  };
}

/** Gives a way to play a scenario in a world that ends with it. */
export function useEventsWorld() {
  const postgres = usePostgres({ settings: { fsync: 'off' } });
  let db: Database;
  beforeAll(async () => {
    db = await openDatabase(await postgres.createDatabase());
    await db.ensure(outboxSchema);
  });
  afterAll(() => db?.close());
  return async <Result>(
    { logger, schema = payload<unknown>() }: { logger: Logger; schema?: StandardSchemaV1 },
    play: (world: EventsWorld) => Promise<Result>,
  ): Promise<Result> => {
    const world = createWorld(db, logger, schema);
    try {
      return await play(world);
    } finally {
      await world.end();
    }
  };
}
