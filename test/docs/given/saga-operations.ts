import { Refusal } from 'trysail';
import { openDatabase } from 'trysail/database';
import { defineSaga, startSagas } from 'trysail/sagas';

export const db = await openDatabase({ memory: true });

const unrefundable = defineSaga({ name: 'place-order' }, async (saga) => {
  await saga.step('charge', {
    run: () => 1,
    undo: () => Promise.reject(new Refusal('No refunds.')),
  });
  throw new Refusal('Out of stock.');
});
const sagas = await startSagas({ db, sagas: [unrefundable] });
await sagas.start(unrefundable, { id: 'order-17' });
await new Promise((resolve) => sagas.on('stuck', resolve));

export async function teardown(): Promise<void> {
  await sagas.stop();
  await db.close();
}
