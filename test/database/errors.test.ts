import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { Refusal } from '../../src/core/errors.js';
import { sqlStateOf } from '../../src/database/errors.js';
import { type Transaction, transientFailureOf } from '../../src/database/index.js';
import { transientFailureIn } from '../../src/database/transaction.js';
import { httpClient } from '../../src/http/index.js';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { failureOf, quietLogger } from './helpers.js';

const CONFLICT = `do $$ begin raise exception using errcode = '40001'; end $$`;

it("does not take the HTTP client's lost connection for a lost commit", async () => {
  const server = createServer((request) => request.socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const client = httpClient({
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  });
  onTestFinished(() => client.close());
  const error = await failureOf(client.post('/charges'));
  expect([error.code, transientFailureOf(error)]).toEqual(['CONNECTION_LOST', undefined]);
});

describeWith('postgres', "a transaction's failure", () => {
  const postgres = usePostgres();

  async function openLossy() {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    onTestFinished(() => proxy.stop());
    return { proxy, db: await postgres.open({ url: proxy.url, logger: quietLogger() }) };
  }

  it('is its own only if its own connection met it', async () => {
    const [ours, theirs] = [await openLossy(), await openLossy()];
    async function sort(work: (tx: Transaction) => unknown) {
      let kept: Transaction | undefined;
      const error = await failureOf(ours.db.transaction((tx) => work((kept = tx))));
      return [transientFailureOf(error), transientFailureIn(kept, error)];
    }
    theirs.proxy.loseReply({ to: 'commit' });
    expect(await sort(() => theirs.db.transaction(() => {}))).toEqual([
      'commit-unknown',
      undefined,
    ]);
    expect(ours.db.stats()).toMatchObject({ unknownCommits: 0, rollbacks: 1 });
    expect(await sort(() => ours.db.query(CONFLICT))).toEqual(['conflict', undefined]);
    const foreign = await failureOf(theirs.db.query(CONFLICT));
    expect(await sort((tx) => tx.abort(foreign))).toEqual(['conflict', undefined]);

    expect(await sort((tx) => tx.query(CONFLICT))).toEqual(['conflict', 'conflict']);
    expect(await sort((tx) => tx.query(CONFLICT).catch(() => {}))).toEqual([
      'conflict',
      'conflict',
    ]);
    expect(await sort((tx) => tx.query('select pg_terminate_backend(pg_backend_pid())'))).toEqual([
      'outage',
      'outage',
    ]);
    ours.proxy.loseReply({ to: /commit\0/ });
    expect(await sort(() => {})).toEqual(['commit-unknown', 'commit-unknown']);
    expect(ours.db.stats().unknownCommits).toBe(1);
  });

  it('is a refusal once the work has made one of it', async () => {
    const cause = await failureOf((await postgres.open()).query(CONFLICT));
    const refusal = new Refusal('Sold out.', { cause });
    expect([transientFailureOf(refusal), sqlStateOf(refusal)]).toEqual([undefined, undefined]);
  });
});
