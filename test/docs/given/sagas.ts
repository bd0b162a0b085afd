import { Refusal } from 'trysail';
import { openDatabase } from 'trysail/database';
import { defineSaga } from 'trysail/sagas';

export interface Order {
  sku: string;
  amount: number;
}

export const db = await openDatabase({ memory: true });
await db.query(
  'create table loans (id text, amount integer); create table cards (balance integer)',
);

function fakeService() {
  const held = new Set<string>();
  const undone = new Set<string>();
  return {
    take: async (_what: unknown, key: string) => {
      if (undone.has(key)) throw new Refusal('It has been undone.');
      held.add(key);
      return { id: key };
    },
    giveBack: async (key: string) => {
      undone.add(key);
      held.delete(key);
    },
    held: () => held.size,
    reset: () => held.clear(),
  };
}

const shelf = fakeService();
const bank = fakeService();
export const stock = { ...shelf, reserve: shelf.take, release: shelf.giveBack };
export const payments = {
  ...bank,
  charge: bank.take,
  invoice: bank.take,
  payOut: bank.take,
  refund: bank.giveBack,
};

export const otherPayments = { ...payments };

export const placeOrder = defineSaga({ name: 'place-order' }, async (saga, order: Order) => {
  for (const [name, service] of Object.entries({ reserve: shelf, charge: bank })) {
    await saga.step(name, {
      run: (call) => service.take(order, call.idempotencyKey),
      undo: (call) => service.giveBack(call.runKey),
    });
  }
});

export async function teardown(): Promise<void> {
  await db.close();
}
