import type { RequestHandler } from 'express';
import { detached, timeout } from 'trysail';
import { type DeadlineOptions, deadline } from 'trysail/express';
import { manualClock } from 'trysail/testing';
import { expect, it } from 'vitest';
import { send } from '../server/support/requests.js';
import { listen } from './support/express.js';

const TIMEOUT = 'x-request-timeout-ms';

/** A service whose handler makes a call that never ends, and notes how that was aborted. */
async function hanging(options: DeadlineOptions = {}) {
  const clock = manualClock();
  const middleware = deadline({ clock, ...options });
  const signals: AbortSignal[] = [];
  const codes: string[] = [];
  const handler: RequestHandler = async (_request, response) => {
    signals.push(middleware.signal());
    await timeout('1h', { clock })
      .run(() => new Promise(() => {}))
      .catch(({ code }) => codes.push(code));
    response.sendStatus(504);
  };
  const { url, server } = await listen([middleware, handler]);
  return { clock, middleware, url, server, signals, codes };
}

it.each<[DeadlineOptions, Record<string, string>, number | null]>([
  [{}, {}, null],
  [{}, { [TIMEOUT]: '500' }, 450],
  [{}, { 'grpc-timeout': '5S' }, 4900],
  [{ margin: 0 }, { 'x-envoy-expected-rq-timeout-ms': '700', [TIMEOUT]: '900' }, 700],
  [{ margin: '1s' }, { [TIMEOUT]: '500' }, 250],
  [{ max: '2s' }, { [TIMEOUT]: '9'.repeat(40) }, 2000],
  [{ max: '2s' }, { [TIMEOUT]: 'soon' }, 2000],
])('with %j and %j allows %s ms', async (options, headers, expected) => {
  const middleware = deadline({ clock: manualClock(), ...options });
  const { url } = await listen([
    middleware,
    (_request, response) => void response.json(middleware.remaining()),
  ]);
  expect((await send(url, { headers })).json).toBe(expected);
});

it('aborts calls and the signal when time is up', async () => {
  const { clock, url, signals, codes, middleware } = await hanging();
  const answer = send(url, { headers: { [TIMEOUT]: '1000' } });
  await expect.poll(() => signals).toHaveLength(1);
  await clock.advance(899);
  expect(signals[0]?.aborted).toBe(false);
  await clock.advance(1);
  expect([(await answer).status, codes, signals[0]?.aborted]).toEqual([504, ['DEADLINE'], true]);
  expect(middleware.stats()).toMatchObject({ requests: 1, expired: 1, abandoned: 0 });
});

it('does not run a request that has no time left', async () => {
  const { url, signals } = await hanging();
  const { status, headers, json } = await send(url, { headers: { [TIMEOUT]: '0' } });
  expect([status, headers['x-request-outcome'], json.code, signals]).toEqual([
    504,
    'not-run',
    'DEADLINE_EXCEEDED',
    [],
  ]);
});

it.each([
  ['GET', ['CLIENT_GONE'], ['CLIENT_GONE']],
  ['POST', [], ['DEADLINE']],
])('when the client of a %s leaves, calls end with %j', async (method, atOnce, inTheEnd) => {
  const { clock, url, server, signals, codes } = await hanging({ max: '1s' });
  const client = new AbortController();
  const closed = new Promise((resolve) =>
    server.on('request', (_, response) => response.on('close', resolve)),
  );
  send(url, { method, signal: client.signal }).catch(() => {});
  await expect.poll(() => signals).toHaveLength(1);
  client.abort();
  await closed;
  await clock.advance(1);
  expect(codes).toEqual(atOnce);
  await clock.advance('1s');
  expect(codes).toEqual(inTheEnd);
});

it('lets a route shorten the time but not lengthen it, and detached work leave it', async () => {
  const clock = manualClock();
  const limits = ['5s', '1s', '9s'].map((max) => deadline({ clock, max: max as '1s' }));
  const remaining = () => limits[0]?.remaining();
  const { url } = await listen([
    ...limits,
    (_request, response) => void response.json([remaining(), `${detached(remaining)}`]),
  ]);
  expect((await send(url)).json).toEqual([1000, 'Infinity']);
  await clock.advance('1m');
  expect(limits.map((each) => each.stats().expired)).toEqual([0, 0, 0]);
});
