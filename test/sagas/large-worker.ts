// Does one piece of large work on a small heap, and sends its parent what came of it.
import { randomBytes } from 'node:crypto';
import { openDatabase } from 'trysail/database';
import { defineSaga, listSagas, type Saga, startSagas } from 'trysail/sagas';
import { z } from 'zod';

const [url, scenario = '', size] = process.argv.slice(2);
const ids = Array.from({ length: Number(size) }, (_, index) => `saga-${index}`);

/** 900 kB that shares no memory with any other, and that the database compresses to little. */
const large = (): string => Buffer.alloc(900_000, randomBytes(8).toString('hex')).toString();

let stepsRun = 0;
async function gather(saga: Saga, steps: number): Promise<number> {
  let length = 0;
  for (let step = 0; step < steps; step++) {
    length += (await saga.step(`read-${step}`, { run: () => (stepsRun++, large()) })).length;
  }
  return length;
}

const signals = { go: z.undefined(), part: z.string() };
const napper = defineSaga({ name: 'napper', signals }, async (saga, steps: number) => {
  const length = await gather(saga as never, steps);
  await saga.waitFor('go');
  return length;
});
const grower = defineSaga({ name: 'grower' }, (saga, steps: number) => gather(saga, steps));
const reader = defineSaga({ name: 'reader', signals }, async (saga, input: string) => {
  const part = await saga.waitFor('part');
  return saga.step('add', { run: () => input.length + part.length });
});
const writer = defineSaga({ name: 'writer' }, async () => large());

const db = await openDatabase(url);
const all = [napper, grower, reader, writer];
const start = (concurrency?: number) => startSagas({ db, sagas: all, concurrency });
const sum = async (numbers: Promise<number>[]): Promise<number> =>
  (await Promise.all(numbers)).reduce((total, one) => total + one, 0);

/** Leaves sagas asleep with their results, and makes them all due while no worker runs. */
async function putToSleep(steps: number): Promise<void> {
  const first = await start();
  for (const id of ids) {
    await first.start(napper, { id, input: steps });
    while ((await listSagas(db, { status: 'running' })).items.length > 0);
  }
  await first.stop();
  for (const id of ids) await first.signal(id, 'go');
}

const scenarios: Record<string, () => Promise<number>> = {
  async woken() {
    await putToSleep(7);
    const sagas = await start();
    return sum(ids.map((id) => sagas.handle(napper, id).result()));
  },

  async growing() {
    const sagas = await start();
    return sum(ids.map(async (id) => (await sagas.start(grower, { id, input: 7 })).result()));
  },

  async inputs() {
    const client = await start(0);
    for (const id of ids) {
      await (await client.start(reader, { id, input: large() })).signal('part', large());
    }
    const sagas = await start();
    return sum(ids.map((id) => sagas.handle(reader, id).result()));
  },

  async waiters() {
    const sagas = await start();
    for (const id of ids) await (await sagas.start(writer, { id })).result();
    const lengthOf = async (id: string) => (await sagas.handle(writer, id).result()).length;
    const { items } = await listSagas(db, { limit: 1000 });
    return sum(items.map(({ id }) => lengthOf(id)));
  },

  /** One saga larger than the budget, among small ones that never stop coming. */
  async oversized() {
    await putToSleep(25);
    await db.query("update trysail.sagas set wake_at = now() + interval '300ms'");
    const sagas = await start();
    let isDone = false;
    for (let lane = 0; lane < 8; lane++) {
      void (async () => {
        for (let next = 0; !isDone; next++) {
          await (await sagas.start(grower, { id: `small-${lane}-${next}`, input: 0 })).result();
        }
      })();
    }
    const length = await sum(ids.map((id) => sagas.handle(napper, id).result()));
    isDone = true;
    return (await sagas.get('saga-0'))?.steps.length === 26 ? length : 0;
  },

  /** Signals that no heap of this size could hold. */
  async hopeless() {
    const client = await start(0);
    const handle = await client.start(napper, { id: 'one', input: 0 });
    for (const _ of ids) await handle.signal('part', large());
    await handle.signal('go');
    const sagas = await start();
    const code = await handle.result().catch((error) => error.cause.code);
    return code === 'SAGA_TOO_LARGE'
      ? (await sagas.start(grower, { id: 'two', input: 1 })).result()
      : 0;
  },
};

process.send?.({ length: await scenarios[scenario]?.(), stepsRun });
