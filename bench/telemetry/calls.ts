import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { standard, timeoutAdvisor } from 'trysail';
import { httpClient } from 'trysail/http';
import { drive } from '../harness.js';
import { nanosecondsPerCall } from '../policies/timing.js';
import { SCALE } from '../size.js';
import { enter } from './modes.js';

const [mode = '', work] = process.argv.slice(2);
const CALLERS = 50 * SCALE;
const REQUESTS = 6000;

async function policyCalls(): Promise<number> {
  const policy = standard({ idempotent: true });
  const advisor = mode === 'timeout advice' ? timeoutAdvisor(policy) : undefined;
  const check = advisor ? undefined : await enter(mode, policy, 1);
  let calls = 0;
  const action = async (): Promise<boolean> => ++calls > 0;
  const figure = await nanosecondsPerCall(CALLERS, () => policy.run(action), true);
  await check?.(calls);
  if (advisor) assert.equal(advisor.report()[0]?.verdict, 'lower');
  return figure;
}

async function requests(): Promise<number> {
  const server = createServer((_request, response) => response.end('ok')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = httpClient({
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  });
  const check = await enter(mode, client, 2);
  const get = async (): Promise<void> => assert.equal((await client.get('/')).data, 'ok');
  await drive(CALLERS, REQUESTS, get);
  const started = performance.now();
  await drive(CALLERS, REQUESTS, get);
  const elapsed = performance.now() - started;
  await check(REQUESTS * 2);
  await client.close();
  server.close();
  return (elapsed * 1000) / REQUESTS;
}

console.log(await (work === 'http' ? requests() : policyCalls()));
