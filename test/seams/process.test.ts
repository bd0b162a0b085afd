import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { httpClient } from 'trysail/http';
import { expect, onTestFinished, test } from 'vitest';

async function bundleAndRun(contents: string, ...flags: string[]): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), 'trysail-bundle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const outfile = join(folder, 'main.mjs');
  const stdin = { contents, resolveDir: process.cwd() };
  await build({ stdin, outfile, bundle: true, minify: true, platform: 'node', format: 'esm' });
  return (await promisify(execFile)(process.execPath, [...flags, outfile])).stdout.trim();
}

test('in a minified bundle, a hung service opens the breaker of callers that use AbortSignal.timeout', async () => {
  const state = await bundleAndRun(`
    import { circuitBreaker } from './src/index.ts';
    const breaker = circuitBreaker({ consecutiveFailures: 2, window: '100ms' });
    const alive = setInterval(() => {}, 1000);
    for (let call = 0; call < 5; call++) {
      await breaker.settle(() => new Promise(() => {}), { signal: AbortSignal.timeout(60) });
    }
    clearInterval(alive);
    console.log(breaker.state);`);
  expect(state).toBe('open');
});

test('a timeout works where the built-in objects are frozen', async () => {
  const code = await bundleAndRun(
    `import { timeout } from './src/index.ts';
     console.log((await timeout(1).settle(() => new Promise(() => {}))).error.code);`,
    '--frozen-intrinsics',
  );
  expect(code).toBe('TIMEOUT');
});

/** In a thread of its own, it says when it has a request, answers when told to, and says when it has. */
const SERVER = `
  const { parentPort, workerData: stage } = require('node:worker_threads');
  const body = require('node:zlib').gzipSync(JSON.stringify({ text: 'x'.repeat(20_000) }));
  const server = require('node:http').createServer((request, response) => {
    parentPort.postMessage('asked');
    Atomics.wait(stage, 0, 0);
    response.writeHead(200, { 'content-type': 'application/json', 'content-encoding': 'gzip' });
    response.end(body, () => Atomics.store(stage, 0, 2) && Atomics.notify(stage, 0));
  });
  server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));`;

test('an answer that arrives in time, while the event loop is stalled, is not a timeout', async () => {
  const stage = new Int32Array(new SharedArrayBuffer(4));
  const server = new Worker(SERVER, { eval: true, workerData: stage });
  onTestFinished(() => server.terminate().then(() => {}));
  const [port] = await once(server, 'message');
  const limit = 2000;
  const client = httpClient({ baseUrl: `http://127.0.0.1:${port}`, timeout: limit });
  onTestFinished(() => client.close());

  const answer = client.post<{ text: string }>('/');
  await once(server, 'message');
  Atomics.store(stage, 0, 1);
  Atomics.notify(stage, 0);
  Atomics.wait(stage, 0, 1);
  Atomics.wait(stage, 0, 2, limit + 200);
  expect((await answer).data.text).toHaveLength(20_000);
});
