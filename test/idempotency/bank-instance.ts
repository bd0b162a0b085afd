// One instance of a bank, as a process of its own. Its ledger is in PostgreSQL, and its keys are
// there too unless REDIS_URL is set. It loses the reply to a third of the requests that it answers.
import Fastify from 'fastify';
import { Redis } from 'ioredis';
import { openDatabase } from 'trysail/database';
import { idempotency, transactionOf } from 'trysail/fastify';
import { redisStore } from 'trysail/redis';

const { DATABASE_URL, REDIS_URL, PORT, LOSE_REPLIES } = process.env;
const db = await openDatabase(DATABASE_URL);
const app = Fastify();

let requests = 0;
app.addHook('onRequest', (request, reply, done) => {
  // This sits below the middleware, so the reply is lost only once it has been stored and let go.
  if (LOSE_REPLIES && ++requests % 3 === 0)
    reply.raw.end = () => request.socket.resetAndDestroy() as never;
  done();
});

const keys = idempotency({
  scope: () => 'teller',
  ...(REDIS_URL
    ? { store: redisStore(new Redis(REDIS_URL)), lease: '2s' }
    : { store: db, transaction: true }),
});

app.post<{ Body: { number: number } }>(
  '/transfers',
  { preHandler: keys },
  async (request, reply) => {
    const sql = REDIS_URL ? db : transactionOf(request);
    const { rows } = await sql.query(
      'insert into transfers (number) values ($1) returning receipt',
      [request.body.number],
    );
    reply.code(201);
    return rows[0];
  },
);

await app.listen({ port: Number(PORT), host: '127.0.0.1' });
process.send?.('ready');
