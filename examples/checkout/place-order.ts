import type { HttpClient } from 'trysail/http';
import { defineSaga, type Step } from 'trysail/sagas';
import { z } from 'zod';

export const Order = z.object({
  customer: z.string(),
  quantity: z.int().positive(),
  address: z.string(),
});
export type Order = z.infer<typeof Order>;

export const PRICE = 20;

/** A step that makes something in a service, and whose undo deletes it by the key that made it. */
function creating(service: HttpClient, path: string, json: object): Step<{ id: number }> {
  return {
    async run({ idempotencyKey, signal }) {
      const { data } = await service.post<{ id: number }>(path, { json, idempotencyKey, signal });
      return data;
    },
    undo: ({ runKey, signal }) =>
      service.delete(`${path}/${encodeURIComponent(runKey)}`, { signal }),
  };
}

/** Reserves stock, charges the card and books shipping: all three, or in the end none. */
export function definePlaceOrder(services: Record<'stock' | 'payments' | 'shipping', HttpClient>) {
  const { stock, payments, shipping } = services;
  return defineSaga({ name: 'place-order', version: 1, input: Order }, async (saga, order) => {
    const { customer, quantity, address } = order;
    await saga.step('reserve', creating(stock, '/reservations', { quantity }));
    const amount = quantity * PRICE;
    const charge = await saga.step('charge', creating(payments, '/charges', { customer, amount }));
    const parcel = await saga.step('ship', creating(shipping, '/parcels', { address, quantity }));
    return { chargeId: charge.id, parcelId: parcel.id };
  });
}
