import { httpClients } from 'trysail/http';
import { countSagas, listSagas } from 'trysail/sagas';
import { startFaultProxy } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { definePlaceOrder, PRICE } from '../../examples/checkout/place-order.js';
import { createShop, totalsOf } from '../../examples/checkout/shop.js';
import { type Child, startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { quiet, startWorker } from './support.js';

const LEASE = 2000;
const [ORDERS, UNITS, BALANCE, CARDS] = [1000, 5000, 100_000, 9];
const PATIENTLY = { timeout: 120_000, interval: 50 };

describeWith('postgres', 'checkouts on worker processes', () => {
  const postgres = usePostgres();

  async function setUp() {
    const cards = Array.from({ length: CARDS }, (_, index) => [`card-${index}`, BALANCE]);
    const shop = await createShop();
    const books = await postgres.open({ logger: quiet });
    await shop.open(books, UNITS, Object.fromEntries(cards));
    onTestFinished(() => shop.close());
    const payments = await startFaultProxy({ target: shop.urls.PAYMENTS_URL });
    onTestFinished(() => payments.stop());
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url, logger: quiet });
    const unused = { baseUrl: payments.url };
    const placeOrder = definePlaceOrder(
      httpClients({ stock: unused, payments: unused, shipping: unused }),
    );
    const client = await startWorker(db, [placeOrder], { concurrency: 0 });

    async function startProcess(): Promise<Child<string>> {
      const env = {
        ...shop.urls,
        PAYMENTS_URL: payments.url,
        DATABASE_URL: url,
        LEASE: String(LEASE),
      };
      const child = startChild<string>(new URL('checkout-worker.ts', import.meta.url), { env });
      onTestFinished(() => child.stop());
      await child.message((message) => message === 'ready');
      return child;
    }
    return { books, payments, db, client, placeOrder, startProcess };
  }

  test('1,000 of them on three workers, under SIGKILL, SIGSTOP and a database crash, all add up', async () => {
    const { books, payments, db, client, placeOrder, startProcess } = await setUp();
    // One in ten has no card, and one in seven has no address, which is found out after the charge.
    const orders = Array.from({ length: ORDERS }, (_, index) => ({
      customer: `card-${index % 10}`,
      quantity: 1 + (index % 3),
      address: index % 7 === 0 ? '' : '1 Harbour Road',
    }));
    const good = orders.filter(
      ({ customer, address }) => customer !== `card-${CARDS}` && address !== '',
    );
    let placed = 0;

    /** Places more orders, and holds them at the charge until every worker is in the middle of some. */
    async function placeAndCatch(count: number, workers: Child[]): Promise<void> {
      payments.loseReply({ hang: true, times: Number.MAX_SAFE_INTEGER });
      const ids = Array.from({ length: count }, () => placed++);
      await Promise.all(
        ids.map((id) => client.start(placeOrder, { id: `${id}`, input: orders[id] as never })),
      );
      const owners = async () =>
        (await listSagas(db, { status: 'running', limit: 1000 })).items.map(({ owner }) =>
          Number(owner?.split(':').at(-1)),
        );
      await expect
        .poll(owners, PATIENTLY)
        .toEqual(expect.arrayContaining(workers.map(({ pid }) => pid)));
    }
    function release(): void {
      payments.heal();
      payments.cut();
    }
    const ended = async () => {
      const { completed, compensated } = (await countSagas(db)).byStatus;
      return completed + compensated;
    };

    const workers = await Promise.all([startProcess(), startProcess(), startProcess()]);
    const everyone = [...workers];
    async function replace(index: number): Promise<void> {
      everyone.push((workers[index] = await startProcess()));
    }

    await placeAndCatch(300, workers);
    await workers[0].kill('SIGKILL');
    release();
    await replace(0);
    await expect.poll(ended, PATIENTLY).toBeGreaterThan(200);

    await placeAndCatch(300, workers);
    const frozen = workers[1];
    frozen.freeze();
    release();
    await expect.poll(ended, PATIENTLY).toBe(600);
    frozen.thaw();
    await frozen.message((message) => message === 'dropped');

    await placeAndCatch(400, workers);
    release();
    await expect.poll(ended, PATIENTLY).toBeGreaterThan(620);
    await Promise.all([workers[2].kill('SIGKILL'), postgres.server.kill()]);
    await postgres.server.start();
    await replace(2);
    await expect.poll(ended, PATIENTLY).toBe(ORDERS);

    const sold = good.reduce((sum, { quantity }) => sum + quantity, 0);
    expect((await countSagas(db)).byStatus).toMatchObject({
      completed: good.length,
      compensated: ORDERS - good.length,
    });
    expect(await totalsOf(books)).toEqual({
      onShelf: UNITS - sold,
      reserved: sold,
      shipped: sold,
      onCards: CARDS * BALANCE - sold * PRICE,
      charged: sold * PRICE,
    });
    expect(everyone.flatMap(({ messages }) => messages)).toContain('recovered');
  }, 300_000);

  test("a dead worker's saga is open to others within one lease, and resumes by itself", async () => {
    const { books, payments, db, client, placeOrder, startProcess } = await setUp();
    const doomed = await startProcess();
    payments.loseReply({ hang: true });
    const input = { customer: 'card-0', quantity: 1, address: '1 Harbour Road' };
    const order = await client.start(placeOrder, { id: 'one', input });
    await expect.poll(async () => (await totalsOf(books)).charged).toBe(PRICE);
    await doomed.kill('SIGKILL');

    // What is left of the lease, and one poll of an eighth of it, must fit in the lease.
    const left =
      'select extract(epoch from lease_until - clock_timestamp())::float8 * 1000 as ms from trysail.sagas';
    expect((await db.query<{ ms: number }>(left)).rows[0]?.ms).toBeLessThan(LEASE - LEASE / 8);
    const heir = await startProcess();
    expect(await order.result()).toEqual({ chargeId: 1, parcelId: 1 });
    expect(heir.messages).toContain('recovered');
    expect(await totalsOf(books)).toMatchObject({ charged: PRICE, shipped: 1 });
  });
});
