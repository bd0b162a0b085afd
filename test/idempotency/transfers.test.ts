import { setTimeout as pause } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { expect, it, onTestFinished } from 'vitest';
import { drive } from '../../bench/harness.js';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { startRedis } from '../support/redis.js';
import { freePort } from '../support/server.js';
import { usePostgres } from '../support/use-postgres.js';

const TRANSFERS = 10_000;
const KILL_EVERY = 1000;

describeWith(['postgres', 'redis'], 'two instances of a bank', () => {
  const postgres = usePostgres();

  async function openBank(store: string, env: NodeJS.ProcessEnv = {}) {
    const url = await postgres.createDatabase();
    const db = await postgres.open({ url });
    // Nothing here is unique, so a transfer that runs twice leaves two rows.
    await db.query('create table transfers (number int, receipt serial)');
    const redis = store === 'Redis' ? await startRedis() : undefined;
    const dispatcher = new Agent();
    const ports = [await freePort(), await freePort()];
    const launch = async (index: number) => {
      const child = startChild(new URL('./bank-instance.ts', import.meta.url), {
        env: { ...env, DATABASE_URL: url, REDIS_URL: redis?.url, PORT: String(ports[index]) },
      });
      await child.message();
      return child;
    };
    const instances = await Promise.all([launch(0), launch(1)]);
    onTestFinished(async () => {
      await Promise.all([...instances.map((child) => child.stop()), dispatcher.destroy()]);
      await redis?.stop();
    });

    return {
      async restart(): Promise<void> {
        await instances[0].kill();
        instances[0] = await launch(0);
      },
      /** One attempt. A status of 0 means that no answer came. */
      async post(
        index: number,
        number: number,
      ): Promise<{ status: number; receipt?: number; code?: string }> {
        try {
          const { statusCode, body } = await request(
            `http://127.0.0.1:${ports[index % 2]}/transfers`,
            {
              method: 'POST',
              headers: {
                'content-type': 'application/json',
                'idempotency-key': `transfer-${number}`,
              },
              body: JSON.stringify({ number }),
              dispatcher,
            },
          );
          return { ...((await body.json()) as object), status: statusCode };
        } catch (error) {
          return { status: 0, code: (error as { code?: string }).code };
        }
      },
      ledger: async () =>
        (await db.query<{ number: number; receipt: number }>('select * from transfers')).rows,
    };
  }

  it.each(['the database', 'Redis'])(
    'run 20 simultaneous duplicates once, with keys in %s',
    async (store) => {
      const bank = await openBank(store);
      for (let number = 1; number <= 25; number++) {
        const answers = await Promise.all(
          Array.from({ length: 20 }, (_, index) => bank.post(index, number)),
        );
        const receipts = answers
          .filter(({ status }) => status !== 409)
          .map(({ receipt }) => receipt);
        expect(new Set(receipts)).toEqual(new Set([number]));
      }
      expect(await bank.ledger()).toHaveLength(25);
    },
  );

  it.each(['the database', 'Redis'])(
    'never repeat one of 10,000 transfers, with keys in %s, while replies are lost and one is killed again and again',
    async (store) => {
      const bank = await openBank(store, { LOSE_REPLIES: 'yes' });
      const receipts = new Map<number, number | undefined>();
      const counts = { answered: 0, lost: 0, inDoubt: 0, kills: 0 };
      let restarting = Promise.resolve();

      await drive(32, TRANSFERS, async (number) => {
        // New transfers wait for the restart, so that every kill finds the instance under load.
        if (number % KILL_EVERY === KILL_EVERY / 2) {
          counts.kills++;
          restarting = bank.restart();
        }
        await restarting;
        for (let attempt = 0; ; attempt++) {
          const { status, receipt, code } = await bank.post(number + attempt, number);
          if (status !== 0) counts.answered++;
          else if (code !== 'ECONNREFUSED') counts.lost++;
          if (status === 201) return receipts.set(number, receipt);
          if (code === 'IDEMPOTENCY_OUTCOME_UNKNOWN') return counts.inDoubt++;
          expect([0, 409, 503]).toContain(status);
          if (status !== 0) await pause(50);
        }
      });

      const ledger = await bank.ledger();
      const recorded = new Map(ledger.map(({ number, receipt }) => [number, receipt]));
      console.log(`Keys in ${store}:`, { transfers: ledger.length, ...counts });
      expect(recorded.size).toBe(ledger.length);
      expect([...receipts].filter(([number, receipt]) => recorded.get(number) !== receipt)).toEqual(
        [],
      );
      expect(receipts.size + counts.inDoubt).toBe(TRANSFERS);
      expect(counts.lost / (counts.lost + counts.answered)).toBeGreaterThan(0.33);
      if (store === 'the database') expect(ledger).toHaveLength(TRANSFERS);
      if (store === 'the database') expect(counts.inDoubt).toBe(0);
    },
    600_000,
  );
});
