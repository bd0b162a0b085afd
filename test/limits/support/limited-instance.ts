import type { AddressInfo } from 'node:net';
import express from 'express';
import { Redis } from 'ioredis';
import { rateLimit } from 'trysail/express';
import { redisStore } from 'trysail/redis';

const [url = '', limit, per] = process.argv.slice(2);
const store = redisStore(new Redis(url));
const server = express()
  .use(rateLimit({ limit: Number(limit), per: Number(per), store, storeTimeout: '1m' }))
  .use((_request, response) => void response.json('ok'))
  .listen(0, '127.0.0.1', () =>
    process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
  );
