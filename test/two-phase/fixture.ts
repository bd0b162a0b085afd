import { onTestFinished } from 'vitest';
import { startFaultProxy } from '../../src/testing/fault-proxy.js';
import { quietLogger } from '../database/helpers.js';
import { startChild } from '../support/child.js';
import { queryOnce } from '../support/postgres.js';
import type { PostgresFixture } from '../support/use-postgres.js';
import { type BankOptions, CREATE_ACCOUNTS, openBank, type Urls } from './bank.js';

export const UNTOUCHED = { east: 1000, west: 1000, prepared: 0 };
export const MOVED = { east: 990, west: 1010, prepared: 0 };

/** Three new databases, each with a proxy that can fail. */
export async function setUpBanks(postgres: PostgresFixture) {
  const make = async () => {
    const url = await postgres.createDatabase();
    await queryOnce(url, CREATE_ACCOUNTS);
    const proxy = await startFaultProxy({ target: url });
    onTestFinished(() => proxy.stop());
    return { url, proxy };
  };
  const [log, east, west] = [await make(), await make(), await make()];
  const direct: Urls = { log: log.url, east: east.url, west: west.url };
  const proxied: Urls = { log: log.proxy.url, east: east.proxy.url, west: west.proxy.url };

  async function read(url: string) {
    const [row] = await queryOnce<{ total: number; prepared: number; transfers: string[] }>(
      url,
      `select (select sum(balance)::int from account) as total,
         (select count(*)::int from pg_prepared_xacts where database = current_database()) as prepared,
         array(select id from transfer order by id) as transfers`,
    );
    return row as NonNullable<typeof row>;
  }

  return {
    direct,
    proxied,
    proxies: { log: log.proxy, east: east.proxy, west: west.proxy },
    read,
    async state() {
      const [left, right] = await Promise.all([read(east.url), read(west.url)]);
      return { east: left.total, west: right.total, prepared: left.prepared + right.prepared };
    },
    async open(urls: Urls, options: BankOptions = {}) {
      const bank = await openBank(urls, { logger: quietLogger(), ...options });
      onTestFinished(() => bank.close());
      return bank;
    },
    async spawn(urls: Urls, options: BankOptions = {}) {
      const script = new URL('scripts/coordinator.ts', import.meta.url);
      const args = [JSON.stringify({ urls, options })];
      const child = startChild<{ ready?: true; id?: string; code?: string }>(script, { args });
      onTestFinished(() => child.stop());
      await child.message();
      return child;
    },
  };
}
