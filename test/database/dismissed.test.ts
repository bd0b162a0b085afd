import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

const BACKEND_KEY = Buffer.from('K\0\0\0\x0c', 'latin1');

describeWith('postgres', 'a connection that the server ends as it opens', () => {
  const postgres = usePostgres();

  test('fails its query, and does not end the process', async () => {
    const url = new URL(await postgres.createDatabase());
    const { hostname, port } = url;
    const admin = await postgres.open({ url: url.href });
    let dismissing = false;
    // While dismissing, it holds the server's greeting back until the farewell can go with it.
    const proxy = createServer((client) => {
      const server = connect(Number(port), hostname);
      const held: Buffer[] = [];
      client.on('error', () => {}).pipe(server.on('error', () => {}));
      server.on('close', () => client.end(Buffer.concat(held)));
      server.on('data', (chunk: Buffer) => {
        const at = dismissing ? chunk.indexOf(BACKEND_KEY) : -1;
        if (at === -1 && held.length === 0) return void client.write(chunk);
        held.push(chunk);
        if (at === -1) return;
        dismissing = false;
        const pid = chunk.readInt32BE(at + BACKEND_KEY.length);
        void admin.query('select pg_terminate_backend($1)', [pid]);
      });
    }).listen(0, hostname);
    onTestFinished(() => void proxy.close());
    await once(proxy, 'listening');
    url.port = String((proxy.address() as AddressInfo).port);
    const db = await postgres.open({ url: url.href });

    await db.transaction(async () => {
      dismissing = true;
      await expect(db.query('select 1')).rejects.toMatchObject({ outcome: 'not-run' });
    });
    expect((await db.query('select 1 as one')).rows).toEqual([{ one: 1 }]);
  });
});
