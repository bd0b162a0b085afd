import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import express, { type RequestHandler } from 'express';
import { onTestFinished } from 'vitest';

/** Serves handlers on loopback for the length of a test. Loopback counts as a trusted proxy unless told otherwise. */
export async function listen(
  handlers: RequestHandler[],
  trustProxy: string | false = 'loopback',
): Promise<{ url: string; port: number; server: Server }> {
  const app = express().set('env', 'test').set('trust proxy', trustProxy).use(handlers);
  const server = createServer(app).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, port, server };
}

export const ok: RequestHandler = (_request, response) => void response.json('ok');
