import type { RequestHandler } from 'express';
import { memoryStore } from 'trysail';
import { openDatabase } from 'trysail/database';

export const db = await openDatabase({ memory: true });
export const store = memoryStore();
export const authenticate: RequestHandler = (_request, _response, next) => next();
export const userIdOf = (_request: object): string => 'alice';
export const transfer = async (order: unknown): Promise<unknown> => order;
export const findPayment = async (_scope: unknown, _key: string): Promise<object | undefined> =>
  undefined;

export async function teardown(): Promise<void> {
  await db.close();
}

export const charge = async (order: unknown, _key: string): Promise<unknown> => order;
