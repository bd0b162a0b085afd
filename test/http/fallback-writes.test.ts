import axios from 'axios';
import got from 'got';
import ky from 'ky';
import Stripe from 'stripe';
import { fallback, pipeline, type RunOptions, retry, standard, timeout } from 'trysail';
import { manualClock } from 'trysail/testing';
import twilio from 'twilio';
import { describe, expect, it } from 'vitest';
import { putItem } from '../seams/outcomes/clients.js';
import { askOpenAi, chargeWithStripe, textWithTwilio } from '../seams/outcomes/sdks.js';
import { clientFor, deadAddress, hang, ok, reply, serve } from './support.js';

type Send = (url: string) => Promise<unknown>;

const other = () => fallback(async () => 'charged by the other provider');
const post: Send = (url) => fetch(url, { method: 'POST' });
const stripeCharge: Send = (url) => chargeWithStripe(new URL(url), { maxNetworkRetries: 0 });

const WRITES: [string, Send][] = [
  ['fetch', post],
  ['axios', (url) => axios.post(url, {}, { proxy: false })],
  ['got', (url) => got.post(url)],
  ['ky', (url) => ky.post(url)],
  ['Stripe', stripeCharge],
  ['Twilio', (url) => textWithTwilio(new URL(url))],
  ['OpenAI', (url) => askOpenAi(new URL(url), { maxRetries: 0 })],
  ['DynamoDB', (url) => putItem(new URL(url), 1)],
  ['httpClient', (url) => clientFor({ url }).post('/')],
  ['fetch in an inner call', (url) => timeout('1h').run(() => post(url))],
  ['fetch in an inner fallback', (url) => other().run(() => post(url))],
];

const stripeRead: Send = (url) => {
  const { hostname: host, port } = new URL(url);
  const options = { host, port, protocol: 'http', maxNetworkRetries: 0, telemetry: false } as const;
  return new Stripe('sk_test_dummy', options).customers.retrieve('cus_1');
};
const twilioRead: Send = (uri) => {
  const httpClient = new twilio.RequestClient();
  const request = httpClient.request.bind(httpClient);
  httpClient.request = (options) => request({ ...options, uri });
  return twilio('ACdummy', 'dummy', { httpClient }).messages('SM1').fetch();
};

/** Sends after an await and with no signal, and times out once the server has the request. */
async function cut(send: Send, options?: RunOptions, warmUp = false) {
  const server = await (warmUp ? serve(ok, hang) : serve(hang));
  if (warmUp) await send(server.url).catch(() => {});
  const clock = manualClock();
  const result = pipeline(other(), timeout('1s', { clock })).settle(
    () => Promise.resolve(server.url).then(send),
    options,
  );
  await expect.poll(() => server.received.length).toBe(warmUp ? 2 : 1);
  await clock.advance('1s');
  return result;
}

const COVERED = { ok: true, degraded: true };
const IN_DOUBT = { ok: false, outcome: 'unknown' };

// First, since it must hold for the first key that a process sends as well as for later ones.
it('does not cover a call that is idempotent only by a key of its own', async () => {
  for (const _time of [1, 2])
    expect(await cut(stripeCharge, { idempotent: true })).toMatchObject(IN_DOUBT);
});

describe.for(WRITES)('an undeclared write with %s', ([, send]) => {
  it('is not covered when a timeout cuts it', async () => {
    expect(await cut(send)).toMatchObject(IN_DOUBT);
  });

  it("nor on another call's connection", async () => {
    expect(await cut(send, undefined, true)).toMatchObject(IN_DOUBT);
  });

  it.for([0, 1])(
    'is not sent once the stand-in has taken over, after %i before',
    async (before) => {
      const server = await serve(ok);
      if (before) await send(server.url).catch(() => {});
      const clock = manualClock();
      let wake = (_url: string): void => {};
      let late: Promise<unknown> | undefined;
      const result = pipeline(other(), timeout('1s', { clock })).settle(
        () => (late = new Promise<string>((resolve) => (wake = resolve)).then(send)),
      );
      await clock.advance('1s');
      expect(await result).toMatchObject(COVERED);
      wake(server.url);
      await late?.catch(() => {});
      await fetch(server.url);
      expect(server.received.slice(before).map(({ method }) => method)).toEqual(['GET']);
    },
  );
});

it('does not cover an action that fails after its write has succeeded', async () => {
  const { url } = await serve(ok);
  const action = () => post(url).then(() => Promise.reject(new Error('Could not save.')));
  expect(await other().settle(action)).toMatchObject(IN_DOUBT);
});

const charge = (): unknown => 'charged';
it.for<[boolean, (error: unknown) => unknown]>([
  [true, () => []],
  [true, (error) => ({ error })],
  [false, () => charge()],
  [false, () => ({ receipt: charge() })],
  [false, charge.bind(undefined)],
])('covers a POST (%s) only if the stand-in calls nothing: %s', async ([covers, standIn]) => {
  const { url } = await serve(reply(500));
  const action = () => post(url).then((response) => Promise.reject(response));
  expect((await fallback(standIn).settle(action)).ok).toBe(covers);
});

describe('still covers', () => {
  it.for<[string, Send, RunOptions?]>([
    ['a GET', (url) => fetch(url)],
    ["Stripe's GET", stripeRead],
    ['a POST said to be idempotent', post, { idempotent: true }],
    ['one said so by an inner call', (url) => standard({ idempotent: true }).run(() => post(url))],
    ["the client's", (url) => clientFor({ url }).post('/', { idempotent: true })],
  ])('%s that a timeout cuts', async ([, send, options]) => {
    expect(await cut(send, options)).toMatchObject(COVERED);
  });

  it.for<[string, Send]>([
    ['Stripe', stripeRead],
    ['Twilio', twilioRead],
  ])('an idempotent read of %s that gets a 500', async ([, read]) => {
    const { url } = await serve(reply(500));
    for (const policy of [other(), fallback('none')]) {
      expect(await policy.settle(() => read(url), { idempotent: true })).toMatchObject(COVERED);
      const retried = pipeline(policy, retry({ idempotent: true, attempts: 1 }));
      expect(await retried.settle(() => read(url))).toMatchObject(COVERED);
    }
  });

  it.for(WRITES.slice(0, 4))('a POST of %s that did not run', async ([, send]) => {
    for (const url of [await deadAddress(), (await serve(reply(429))).url]) {
      const action = () => send(url).then(() => Promise.reject(new Error('Too many.')));
      expect(await other().settle(action)).toMatchObject(COVERED);
    }
  });

  it("a read beside another call's write, with a stand-in that writes", async () => {
    const [slow, provider] = [await serve(hang), await serve(ok)];
    const clock = manualClock();
    const policy = pipeline(
      fallback(() => post(provider.url)),
      timeout('1s', { clock }),
    );
    const results = [policy.settle(() => fetch(slow.url)), policy.settle(() => post(slow.url))];
    await expect.poll(() => slow.received.length).toBe(2);
    await clock.advance('1s');
    expect(await Promise.all(results)).toMatchObject([COVERED, IN_DOUBT]);
    expect(provider.received).toHaveLength(1);
  });
});
