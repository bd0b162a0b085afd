import { once } from 'node:events';
import { type AddressInfo, connect, createServer, Socket } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { type Database, openDatabase } from '../../src/database/index.js';
import { describeWith } from '../support/describe-with.js';
import { freePort, HOST } from '../support/server.js';
import { usePostgres } from '../support/use-postgres.js';
import { sessions } from './helpers.js';

const SLEEPING = `wait_event = 'PgSleep'`;
/** What the first packet of a connection has after its length, when it asks for TLS. */
const SSL_REQUEST = 80_877_103;

describeWith('postgres', 'cancelling a statement', () => {
  const postgres = usePostgres({ tls: true });

  /** Aborts a transaction in mid-statement, and waits for the server to stop that statement. */
  async function cancelOn(db: Database, url: string): Promise<void> {
    const direct = await postgres.open({ url });
    const stop = new AbortController();
    const stuck = db.transaction((tx) => tx.query('select pg_sleep(600)'), { signal: stop.signal });
    await expect.poll(() => sessions(direct, SLEEPING)).toBe(1);
    stop.abort(new Error('enough'));
    await expect(stuck).rejects.toThrow('enough');
    await expect.poll(() => sessions(direct, SLEEPING)).toBe(0);
  }

  it('sends the key inside TLS under sslmode=verify-full', async () => {
    const openings: number[] = [];
    const tap = createServer((client) => {
      const server = connect(postgres.server.port, HOST);
      client.once('data', (packet: Buffer) => openings.push(packet.readUInt32BE(4)));
      client.on('error', () => server.destroy()).pipe(server);
      server.on('error', () => client.destroy()).pipe(client);
    });
    await once(tap.listen(0, HOST), 'listening');
    onTestFinished(() => void tap.close());
    const url = await postgres.createDatabase();
    const tapped = new URL(url);
    tapped.port = String((tap.address() as AddressInfo).port);
    tapped.search = `sslmode=verify-full&sslrootcert=${join(postgres.server.directory, 'server.crt')}`;
    await cancelOn(await postgres.open({ url: tapped.href }), url);
    expect(openings).toEqual([SSL_REQUEST, SSL_REQUEST]);
  });

  it("goes through a pool's own stream, as a cloud connector has", async () => {
    const url = await postgres.createDatabase();
    const nowhere = Object.assign(new URL(url), { port: await freePort() });
    function stream(): Socket {
      const socket = new Socket();
      const dial = socket.connect.bind(socket);
      return Object.assign(socket, { connect: () => dial(postgres.server.port, HOST) });
    }
    const pool = new pg.Pool({ connectionString: nowhere.href, stream });
    const db = await openDatabase(pool);
    onTestFinished(() => db.close().then(() => pool.end()));
    await cancelOn(db, url);
  });
});
