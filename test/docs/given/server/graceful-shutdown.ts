export const port = 0;
export const host = '127.0.0.1';

export const consumer = { stop: async (): Promise<void> => {} };
export const sagas = { stop: async (): Promise<void> => {} };
export const db = { close: async (): Promise<void> => {} };

export async function teardown(): Promise<void> {
  process.emit('SIGINT', 'SIGINT');
}
