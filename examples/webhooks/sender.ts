// A service that takes webhooks to send, and delivers them. Its database is the directory DATA.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { openDatabase } from 'trysail/database';
import { defineJob, payload, startWorker } from 'trysail/jobs';

export interface Webhook {
  customer: string;
  url: string;
  order: number;
}

const webhook = defineJob('webhook', payload<Webhook>());
const db = await openDatabase({ directory: process.env.DATA ?? 'webhooks-data' });

const worker = await startWorker({
  db,
  job: webhook,
  // Customers drop a repeat by its key, so a delivery that may have arrived can be sent again.
  idempotent: true,
  async run({ data }, { idempotencyKey, signal }) {
    const response = await fetch(data.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'webhook-id': idempotencyKey },
      body: JSON.stringify({ order: data.order }),
      signal,
    });
    if (!response.ok) throw new Error(`${data.customer} answered ${response.status}.`);
  },
  concurrency: 50,
  limitPerKey: { running: 20 },
  // Far shorter than the defaults, so that the demo is.
  backoff: { initial: '200ms', max: '1s' },
  lease: '2s',
});

const server = createServer(async (request, response) => {
  if (request.method === 'POST') {
    const webhooks = (await json(request)) as Webhook[];
    await webhook.addMany(
      db,
      webhooks.map((data) => ({ data, key: data.customer })),
    );
  } else {
    await worker.idle();
  }
  response.end();
}).listen(0, '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
