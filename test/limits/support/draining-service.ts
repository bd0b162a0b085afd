import type { AddressInfo } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import express from 'express';
import { gracefulShutdown } from 'trysail/express';

let started = 0;
const server = express()
  .use(async (request, response) => {
    started++;
    if (request.path === '/hang') return void process.send?.('hanging');
    await pause(started % 30);
    response.json('done');
  })
  .listen(0, '127.0.0.1', () =>
    process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
  );

const report = () => new Promise((resolve) => process.send?.(`started ${started}`, resolve));
const shutdown = gracefulShutdown(server, {
  delay: Number(process.argv[2]),
  drainTimeout: '1m',
  close: [report],
});
shutdown.on('stateChanged', ({ state }) => process.send?.(state));
