import { openDatabase } from 'trysail/database';

export const db = await openDatabase({ memory: true });
export const sendDigest = async (_days: number, _tick: string | undefined): Promise<void> => {};
export const teardown = (): Promise<void> => db.close();
