// One contender's server. It answers each message with its CPU time and how many transfers it ran.
import type { AddressInfo } from 'node:net';
import { type Keys, SERVERS, writing } from './servers.js';

const [framework, kind, store] = process.argv.slice(2) as [keyof typeof SERVERS, string, string];

const db = store.startsWith('postgres')
  ? await (await import('trysail/database')).openDatabase(store)
  : undefined;
const write = db && (await writing(db, kind === 'transaction'));

async function keysOf(): Promise<Keys> {
  if (kind !== 'trysail' && kind !== 'transaction') return undefined;
  if (db) return { store: db, transaction: kind === 'transaction' };
  if (store === 'memory') return { store: (await import('trysail')).memoryStore() };
  const [{ Redis }, { redisStore }] = await Promise.all([
    import('ioredis'),
    import('trysail/redis'),
  ]);
  return { store: redisStore(new Redis(store)) };
}

let runs = 0;
const server = await SERVERS[framework](
  {
    keys: await keysOf(),
    guarded: kind === 'guards',
    transfer(body, request) {
      const receipt = { id: ++runs, state: 'booked', amount: (body as { amount: number }).amount };
      return write ? write(request).then(() => receipt) : receipt;
    },
  },
  kind === 'peer' ? store : undefined,
);

server.keepAliveTimeout = 120_000;
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send?.({ micros: user + system, runs });
});
process.on('disconnect', () => process.exit());
