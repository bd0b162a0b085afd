import type { Adapter } from './adapter.js';
import { drizzle } from './drizzle.js';
import { knex } from './knex.js';
import { kysely } from './kysely.js';
import { pg } from './pg.js';
import { prisma } from './prisma.js';
import { typeorm } from './typeorm.js';

// The handles are described by shape, so that nobody needs the types of an ORM that they do not use.
/** TypeORM's have this shape too. */
interface PgHandle {
  query(text: string, values?: never[]): unknown;
}
interface DrizzleHandle {
  execute(query: never): unknown;
}
interface KyselyHandle {
  executeQuery(query: never): unknown;
}
interface KnexHandle {
  raw(sql: string): unknown;
}
interface PrismaHandle {
  $queryRawUnsafe(query: string, ...values: never[]): unknown;
}

/** A transaction of pg, Drizzle, Kysely, Knex, Prisma or TypeORM. */
export type ForeignTransaction =
  PgHandle | DrizzleHandle | KyselyHandle | KnexHandle | PrismaHandle;

/** Prisma is first, as its client is a proxy that answers to the names of the user's models. */
export const adapters: readonly Adapter<never>[] = [prisma, kysely, knex, drizzle, typeorm, pg];
