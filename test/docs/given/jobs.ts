import { openDatabase } from 'trysail/database';
import { defineJob, payload } from 'trysail/jobs';

export const db = await openDatabase({ memory: true });
await db.query('create table users (email text, points integer)');

export const data = { to: 'ada@example.com' };
export const email = defineJob('email', payload<typeof data>());
export const credit = defineJob('credit', payload<typeof data>());
export const sms = defineJob('sms', payload<typeof data>());

export const mailer = { send: async (_to: string, _key: string, _signal: AbortSignal) => {} };
export const carrier = {
  send: async (_to: string, _options: { reference: string }) => ({ id: 1 }),
  find: async (_reference: string): Promise<{ id: number } | undefined> => undefined,
};

export const teardown = (): Promise<void> => db.close();
