import type { RequestHandler } from 'express';
import { deadline } from 'trysail/express';
import { type HttpClientOptions, httpClient } from 'trysail/http';
import { manualClock } from 'trysail/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { Clock } from '../../src/core/clock.js';
import { listen } from './support/express.js';

type Hop = Pick<HttpClientOptions, 'timeout' | 'attemptTimeout' | 'circuitBreaker'>;

/** A caller, two services that pass its call on, and a last one that fails. `hops` are the three clients' options. */
async function chain(fault: 'dead' | 'resetting' | 'hung', hops: Hop[], propagate = true) {
  const clock = manualClock();
  /** When each request reached the last service, and each piece of work anywhere ended. */
  const seen: number[] = [];
  const ended: number[] = [];
  let working = 0;
  let activity = 0;
  const work = (): (() => void) => {
    working++;
    activity++;
    return () => void (working--, activity++, ended.push(clock.now()));
  };

  let { url } = await listen([
    (request, response) => {
      seen.push(clock.now());
      response.on('close', work());
      if (fault === 'dead') response.sendStatus(500);
      if (fault === 'resetting') request.socket.destroy();
    },
  ]);
  for (const hop of hops.slice(1).reverse()) {
    const client = clientFor(url, hop, clock);
    const passOn: RequestHandler = async (_request, response) => {
      const done = work();
      await client.get('/').then(
        () => response.sendStatus(200),
        () => response.sendStatus(500),
      );
      done();
    };
    ({ url } = await listen(propagate ? [deadline({ clock }), passOn] : [passOn]));
  }
  const caller = clientFor(url, hops[0] ?? {}, clock);

  /** Loopback delivers within a few turns of the event loop, so sockets take no time on this clock. */
  async function pass(milliseconds: number): Promise<void> {
    for (let quiet = 0; quiet < 25; quiet++) {
      const before = activity;
      await clock.advance(0);
      if (activity !== before) quiet = 0;
    }
    await clock.advance(milliseconds);
  }

  /** Makes calls at a steady pace, and lets time pass until all have failed and all work has ended. */
  async function call(count = 1, every = 5): Promise<void> {
    let failed = 0;
    for (let made = 0; failed < count || working > 0; await pass(every)) {
      if (made++ < count) caller.get('/').catch(() => failed++);
    }
  }
  return { call, seen, ended };
}

function clientFor(baseUrl: string, hop: Hop, clock: Clock) {
  const client = httpClient({ baseUrl, clock, ...hop });
  onTestFinished(() => client.close());
  return client;
}

const DEFAULTS = [{}, {}, {}];
const attemptTimeouts = (...times: number[]): Hop[] =>
  times.map((attemptTimeout) => ({ attemptTimeout }));

describe('one call', () => {
  it('reaches a dead service 27 times with plain retries', async () => {
    const { call, seen } = await chain(
      'dead',
      DEFAULTS.map(() => ({ circuitBreaker: false })),
      false,
    );
    await call(1, 20);
    expect(seen).toHaveLength(27);
  });

  it.each(['dead', 'resetting'] as const)('reaches a %s service 3 times', async (fault) => {
    const { call, seen } = await chain(fault, DEFAULTS);
    await call();
    expect(seen).toHaveLength(3);
  });

  it.each([
    [300, 300, 300],
    [3000, 900, 200],
    [1000, 500, 200],
    [1000, 400, 300],
    [600, 200, 1000],
    [200, 1000, 100],
  ])(
    'reaches a hung service at most 3 times, with attempts of %i, %i and %i ms',
    async (...times) => {
      const { call, seen } = await chain('hung', attemptTimeouts(...times));
      await call();
      expect(seen.length).toBeGreaterThan(0);
      expect(seen.length).toBeLessThanOrEqual(3);
    },
  );

  it("leaves no hop at work past the caller's deadline", async () => {
    const { call, ended } = await chain('hung', [{ timeout: 500 }, {}, {}]);
    await call();
    expect(ended.length).toBeGreaterThanOrEqual(3);
    expect(Math.max(...ended)).toBeLessThanOrEqual(500);
  });
});

describe('sustained load of 200 calls a second', () => {
  const CALLS = 2000;
  it.each([
    ['dead', 'with', DEFAULTS],
    ['dead', 'without', DEFAULTS],
    ['hung', 'with', attemptTimeouts(200, 200, 200)],
    ['hung', 'without', attemptTimeouts(200, 200, 200)],
    ['hung', 'without', attemptTimeouts(400, 200, 50)],
  ] as const)(
    'reaches a %s service at most 1.3 times over, %s breakers',
    async (fault, breakers, hops) => {
      const given = hops.map(
        (hop): Hop => (breakers === 'with' ? hop : { ...hop, circuitBreaker: false }),
      );
      const { call, seen } = await chain(fault, given);
      await call(CALLS);
      expect(seen.length).toBeGreaterThanOrEqual(breakers === 'with' ? 1 : CALLS);
      expect(seen.length).toBeLessThanOrEqual(1.3 * CALLS);
    },
  );
});
