import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { PrismaPg } from '@prisma/adapter-pg';
import type { Pool, PoolConfig } from 'pg';
import { cleanUpAfterUs } from './processes.js';

const SCHEMA = `
generator client {
  provider = "prisma-client-js"
  output   = "./client"
}

datasource db {
  provider = "postgresql"
}

model note {
  id Int @id
}
`;

/** What is used of a Prisma transaction. */
export interface PrismaTransaction {
  note: { create(row: { data: { id: number } }): Promise<unknown> };
  $queryRawUnsafe(sql: string, ...values: unknown[]): Promise<unknown[]>;
}

export interface Prisma extends PrismaTransaction {
  $transaction<Result>(
    work: (tx: PrismaTransaction) => Promise<Result>,
    options?: object,
  ): Promise<Result>;
  $disconnect(): Promise<void>;
}

type Connect = (source: Pool | PoolConfig) => Prisma;

let generated: Promise<Connect> | undefined;

/** Makes a real Prisma client for a table `note (id int)`, on a URL, a pool or a pool's options. */
export async function connectPrisma(source: string | Pool | PoolConfig): Promise<Prisma> {
  const connect = await (generated ??= generate());
  return connect(typeof source === 'string' ? { connectionString: source } : source);
}

async function generate(): Promise<Connect> {
  // Inside the project, so that the generated code finds Prisma's runtime.
  const cache = resolve('node_modules/.cache');
  await mkdir(cache, { recursive: true });
  const directory = await mkdtemp(join(cache, 'prisma-'));
  // Each client's first query loads more of the generated files, so they stay until this process ends.
  cleanUpAfterUs({ directory });
  await writeFile(join(directory, 'schema.prisma'), SCHEMA);
  const cli = createRequire(import.meta.url).resolve('prisma/build/index.js');
  // Generating never runs the schema engine, but downloads it unless some file is named as it.
  const env = {
    ...process.env,
    CHECKPOINT_DISABLE: '1',
    PRISMA_SCHEMA_ENGINE_BINARY: process.execPath,
  };
  await promisify(execFile)(process.execPath, [cli, 'generate'], { cwd: directory, env });
  const { PrismaClient } = await import(pathToFileURL(join(directory, 'client/index.js')).href);
  return (source) => new PrismaClient({ adapter: new PrismaPg(source) });
}
