export const charge = (_signal: AbortSignal): Promise<never> => Promise.reject(new Error('reset'));
export const sendEmail = async (): Promise<void> => {};

const orders = new Map<string, { id: string }>();
export async function placeOrder(key: string): Promise<{ id: string }> {
  orders.set(key, { id: 'order-17' });
  throw new Error('The reply was lost.');
}
export const findOrder = async (key: string) => orders.get(key);
export const forbidOrder = async (key: string) => !orders.has(key);
