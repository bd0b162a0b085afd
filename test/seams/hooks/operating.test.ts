import { Hono } from 'hono';
import { circuitBreaker, timeout } from 'trysail';
import { createAdmin } from 'trysail/admin';
import { createConsole } from 'trysail/console';
import { manualClock } from 'trysail/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createScene, LEDGER } from '../../operating/scene.js';
import { failing, never } from '../../policies/scenario.js';
import { describeWith } from '../../support/describe-with.js';
import { usePostgres } from '../../support/use-postgres.js';
import { describeHooks } from './suite.js';

describeHooks([
  {
    name: 'ConsoleOptions.authorize',
    kind: 'awaited',
    good: () => ({ actor: 'on call' }),
    nonsense: ['yes', 1, { name: 'on call' }],
    async play(stage) {
      const { hook: authorize, logger } = stage;
      const clock = manualClock();
      const mounted = createConsole({ authorize, policies: { one: timeout('1s') }, clock, logger });
      onTestFinished(() => mounted.close());
      const app = new Hono().all('/', mounted.hono);
      const visit = async () => (await app.request('/', { method: 'PUT' })).status;
      stage.reenter = visit;
      const status = visit();
      for (const time of [0, 0, 0, '1m'] as const) await clock.advance(time);
      // Only a visitor who is let in learns that the method is wrong.
      expect([405, 500]).toContain(await status);
      return status;
    },
  },
]);

describeWith('postgres', 'an action', () => {
  const postgres = usePostgres();
  describeHooks([
    {
      name: 'ActOptions.onProgress',
      kind: 'listener',
      good() {},
      async play(stage) {
        const { db, block } = await createScene(postgres);
        await block(['alice']);
        const admin = createAdmin({ db, logger: stage.logger });
        stage.reenter = () => admin.history();
        const how = { onProgress: stage.hook };
        return (await admin.act('events.retry', { ...LEDGER, all: true }, how)).changed;
      },
    },
  ]);
});

// A logger's own fault has nowhere to be reported, so it is the one hook with no row.
test.for<[string, () => unknown]>([
  ['throws', () => JSON.parse('{')],
  ['rejects', failing()],
  ['hangs', never],
  ['calls back into Trysail', () => timeout('1s').run(() => {})],
])('a logger that %s does no harm', async ([, log]) => {
  const logger = { info: log, warn: log, error: log };
  const breaker = circuitBreaker({ consecutiveFailures: 1, logger });
  breaker.on('stateChanged', failing());
  expect(await breaker.settle(failing())).toMatchObject({ outcome: 'unknown' });
  expect(breaker.state).toBe('open');
});
