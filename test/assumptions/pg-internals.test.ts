// What Trysail reads of `pg` that its manual and its types leave out.
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { statement } from '../../src/database/index.js';
import { loadPg } from '../../src/database/pg.js';
import { failureOf } from '../database/helpers.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';

const NOWHERE = { host: '127.0.0.1', port: 1, user: 'nobody', password: 'dummy' };

it("keeps a pool's client class and options, password included, for connections beside it", () => {
  const onConnect = () => {};
  const pool: any = new pg.Pool({ ...NOWHERE, max: 3, onConnect });
  expect(pool.Client).toBe(pg.Client);
  expect([pool.options.max, pool.options.password, pool.options.onConnect]).toEqual([
    3,
    'dummy',
    onConnect,
  ]);
});

it('gives an unconnected client a wire that can send a cancel request', () => {
  const ssl = { rejectUnauthorized: true };
  const { connection, binary, pipeline }: any = new pg.Client({
    ...NOWHERE,
    ssl,
    binary: true,
    pipeline: true,
  } as pg.ClientConfig);
  expect([binary, pipeline]).toEqual([true, true]);
  expect([connection.ssl, connection.sslNegotiation]).toEqual([ssl, 'postgres']);
  for (const method of ['connect', 'requestSsl', 'cancel'])
    expect(connection[method]).toBeTypeOf('function');
});

it('exports the function that turns a value into text', async () => {
  const { encode } = await loadPg();
  expect([[1, 'a'], { a: 1 }, undefined].map((value) => encode(value))).toEqual([
    '{"1","a"}',
    '{"a":1}',
    null,
  ]);
});

describeWith('postgres', 'a connected client of pg', () => {
  const postgres = usePostgres();

  async function connect(options?: object): Promise<any> {
    const client = new pg.Client({ connectionString: postgres.server.url, ...options });
    await client.connect();
    onTestFinished(() => client.end());
    return client;
  }

  it("has its server process's id and key, and its socket", async () => {
    const client = await connect();
    const { rows } = await client.query('select pg_backend_pid() as pid');
    expect(client.processID).toBe(rows[0].pid);
    expect(client.secretKey).toBeTypeOf('number');
    expect(client.connection.stream.bytesRead).toBeGreaterThan(0);
  });

  it("passes on the server's reports of settings and of transactions", async () => {
    const client = await connect();
    const heard: unknown[] = [];
    client.connection.on('parameterStatus', (it: any) =>
      heard.push(it.parameterName, it.parameterValue),
    );
    client.connection.on('readyForQuery', (it: any) => heard.push(it.status));
    await client.query('begin; set default_transaction_read_only = on');
    expect(heard).toEqual(['default_transaction_read_only', 'on', 'T']);
  });

  it.each([false, true])(
    'lists the statements that await an answer (pipeline: %s)',
    async (pipeline) => {
      const client = await connect({ pipeline });
      const texts = ['begin', 'commit'];
      const answers = texts.map((text) => client.query(text));
      const unanswered = [client._activeQuery, ...client._sentQueryQueue, ...client._queryQueue];
      expect(unanswered.flatMap((query) => query?.text ?? [])).toEqual(texts);
      await Promise.all(answers);
    },
  );

  it('prepares a query that is given its name after it was made', async () => {
    const db = await postgres.open({ maxConnections: 1 });
    const prepared = statement('select name from pg_prepared_statements');
    expect((await db.query(prepared)).rows).toEqual([{ name: prepared.name }]);
  });

  it('says only in its message that query_timeout has passed', async () => {
    const client = await connect({ query_timeout: 20 });
    expect((await failureOf(client.query('select pg_sleep(1)'))).message).toBe(
      'Query read timeout',
    );
  });
});
