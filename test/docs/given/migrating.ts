import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export { countViews } from './policies/README.js';

const server = createServer((_, response) => response.end('42'));
await once(server.listen(0, '127.0.0.1'), 'listening');
export const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

export async function teardown(): Promise<void> {
  server.close().closeAllConnections();
}
