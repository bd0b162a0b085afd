// The analytics service: GET /views?ids=A&ids=B counts a view of each page and returns the totals.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { withFaults } from './faults.js';

const totals = new Map<string, number>();

const server = createServer(
  withFaults((url, response) => {
    const ids = url.searchParams.getAll('ids');
    for (const id of ids) totals.set(id, (totals.get(id) ?? 0) + 1);
    const views = Object.fromEntries(ids.map((id) => [id, totals.get(id)]));
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(views));
  }),
);

server.listen(Number(process.env.PORT ?? 4001), '127.0.0.1', () => {
  console.log(`Analytics is at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
