import { Hono } from 'hono';
import { timeout } from 'trysail';
import { createConsole } from 'trysail/console';
import { httpClient } from 'trysail/http';
import { expect, onTestFinished } from 'vitest';
import { recordingLogger } from '../../policies/scenario.js';
import { useSdk } from '../../telemetry/support.js';
import { describeCatches } from './suite.js';

const throwing = (make: () => unknown) => (): never => {
  throw make();
};

describeCatches([
  {
    name: "the console's authorize",
    async play(make) {
      const logger = recordingLogger();
      const policies = { one: timeout('1s') };
      const mounted = createConsole({ authorize: throwing(make), policies, logger });
      onTestFinished(() => mounted.close());
      const response = await new Hono().all('/', mounted.hono).request('/');
      expect([response.status, logger.entries.length]).toEqual([500, 1]);
    },
  },
  {
    name: 'an action that is instrumented',
    async play(make) {
      const sdk = useSdk();
      const policy = timeout('1m');
      sdk.instrument(policy);
      expect((await policy.settle(throwing(make))).ok).toBe(false);
      expect(sdk.spans().map((span) => span.attributes['error.type'])).toEqual([
        expect.any(String),
      ]);
    },
  },
  {
    name: 'an interceptor inside the one that instruments a client',
    async play(make) {
      const sdk = useSdk();
      // The interceptor throws first, so nothing is sent.
      const client = httpClient({ baseUrl: 'http://127.0.0.1:1', policy: timeout('1m') });
      onTestFinished(() => client.close());
      sdk.instrument(client);
      client.intercept(throwing(make));
      expect(await client.post('/').catch(() => 'failed')).toBe('failed');
      expect(sdk.named('POST')).toHaveLength(1);
    },
  },
]);
