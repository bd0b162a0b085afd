import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import pg from 'pg';
import type { Database } from 'trysail/database';
import { type SagaDefinition, type Sagas, type SagasOptions, startSagas } from 'trysail/sagas';
import { expect, onTestFinished } from 'vitest';

const ignore = (): void => {};
export const quiet = { info: ignore, warn: ignore, error: ignore };

/** A logger that keeps its warnings and errors. */
export function logbook() {
  const lines: { message: string; err?: any; [field: string]: unknown }[] = [];
  const write = (fields: object, message: string) => void lines.push({ ...fields, message });
  return { lines, logger: { info: ignore, warn: write, error: write } };
}

/** Serves on a loopback port until the test ends, and returns the URL. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Starts a worker that stops when the test ends. */
export async function startWorker(
  db: Database,
  sagas: SagaDefinition[],
  options: Partial<SagasOptions> = {},
): Promise<Sagas> {
  const defaults = { logger: quiet, pollInterval: 50, stopTimeout: 0 };
  const worker = await startSagas({ db, sagas, ...defaults, ...options });
  onTestFinished(() => worker.stop());
  return worker;
}

/** Holds a step at a point of the test's choosing. */
export function gate(): { pass: () => Promise<void>; reached: Promise<void>; open(): void } {
  let open = ignore;
  let arrive = ignore;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  return {
    reached,
    open,
    pass() {
      arrive();
      return opened;
    },
  };
}

/** Makes steps that write what they do in one log. */
export function recorder() {
  const log: string[] = [];
  const step = <Result = string>(name: string, run?: () => Result | Promise<Result>) => ({
    async run(): Promise<Result> {
      log.push(name);
      return run ? run() : (name as Result);
    },
    undo: (_call: unknown, { outcome }: { outcome: string }) =>
      log.push(`undo ${name} (${outcome})`),
  });
  return { log, step };
}

export function fail(error: unknown): () => never {
  return () => {
    throw error;
  };
}

export async function untilStatus(sagas: Sagas, id: string, status: string): Promise<void> {
  await expect.poll(async () => (await sagas.get(id))?.status).toBe(status);
}

/** Runs `work` in a transaction that Trysail did not open. */
export async function inPgTransaction<Result>(
  url: string,
  work: (client: pg.Client) => Promise<Result>,
): Promise<Result> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    await client.query('begin');
    const result = await work(client);
    await client.query('commit');
    return result;
  } finally {
    await client.end();
  }
}

/** A lease that outlasts any test, for a worker that must not be replaced until `expireLeases`. */
export const deaf = { lease: '8h', pollInterval: '1h' } as const;

/** Makes the database see every owner as dead, while the owners go on as if they were not. */
export async function expireLeases(db: Database): Promise<void> {
  await db.query(
    "update trysail.sagas set lease_until = now() - interval '1s' where lease_until is not null",
  );
}
