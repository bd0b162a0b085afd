import { openDatabase } from 'trysail/database';
import { defineJob, payload } from 'trysail/jobs';

export const db = await openDatabase({ memory: true });
await defineJob('webhook', payload<number>()).add(db, { data: 17, key: 'acme' });

export const teardown = (): Promise<void> => db.close();
