import { startFaultProxy } from 'trysail/testing';
import { startService } from '../support/service.js';
import { printTable } from '../support/table.js';
import { type Caller, naiveRetry, withTrysail } from './callers.js';

console.log(
  'A transfer of 10 reaches the bank, and the network loses its reply. The caller tries again.\n',
);

const bank = await startService(new URL('bank.ts', import.meta.url), { env: { PORT: '0' } });
const network = await startFaultProxy({ target: bank.url });

async function balanceOf(account: string): Promise<number> {
  const response = await fetch(`${bank.url}/accounts/${account}`);
  return ((await response.json()) as { balance: number }).balance;
}

async function pay(caller: Caller, account: string) {
  const before = await balanceOf(account);
  const lostBefore = network.stats().repliesLost;
  network.loseReply();
  const headers = await caller(new URL(network.url).origin, account);
  return {
    lost: network.stats().repliesLost - lostBefore,
    retry: headers['idempotent-replayed'] ? 'got the stored reply' : 'ran again',
    moved: before - (await balanceOf(account)),
  };
}

try {
  const naive = await pay(naiveRetry, 'alice');
  const keyed = await pay(withTrysail, 'bob');
  printTable(
    ['caller', 'replies lost', 'the retry', 'money moved'],
    [
      ['naive retry', naive.lost, naive.retry, naive.moved],
      ['Trysail', keyed.lost, keyed.retry, keyed.moved],
    ],
  );
  if (keyed.lost !== 1 || keyed.moved !== 10) {
    console.error('\nWith Trysail, one lost reply should have left exactly 10 moved.');
    process.exitCode = 1;
  }
} finally {
  await Promise.all([network.stop(), bank.stop()]);
}
