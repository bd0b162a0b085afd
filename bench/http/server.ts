// Answers as cheaply as Node can, so that the client under test is what limits the rate.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { large, SMALL } from './work.js';

const bodies: Record<string, Buffer> = {
  '/small': Buffer.from(JSON.stringify(SMALL)),
  '/large': Buffer.from(JSON.stringify(large())),
};

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  const answer = (body: Buffer): void => {
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length });
    response.end(body);
  };
  const fixed = bodies[request.url ?? ''];
  if (fixed && request.method === 'GET') return answer(fixed);
  const chunks: Buffer[] = [];
  request
    .on('data', (chunk) => chunks.push(chunk))
    .on('end', () => answer(fixed ?? Buffer.concat(chunks)));
});
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
