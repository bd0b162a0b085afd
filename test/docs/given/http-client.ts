import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const server = createServer((request, response) => {
  request.resume().on('end', () => {
    response.writeHead(200, { 'content-type': 'application/json' }).end('{"intro":1234}');
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');

export const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

export const fetchToken = async (): Promise<string> => 'token';

export async function teardown(): Promise<void> {
  await once(server.close(), 'close');
}
