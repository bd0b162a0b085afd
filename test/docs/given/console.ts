import type { IncomingMessage } from 'node:http';
import { standard } from 'trysail';
import { openDatabase } from 'trysail/database';

export const db = await openDatabase({ memory: true });
export const analytics = standard({ idempotent: true });

export async function userOf(
  _request: IncomingMessage,
): Promise<{ email: string; isOnCall: boolean } | undefined> {
  return undefined;
}

export const teardown = (): Promise<void> => db.close();
