import { openDatabase } from 'trysail/database';

export const db = await openDatabase({ memory: true });

export const teardown = (): Promise<void> => db.close();
