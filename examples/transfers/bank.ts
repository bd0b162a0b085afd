import type { AddressInfo } from 'node:net';
import Fastify from 'fastify';
import { memoryStore } from 'trysail';
import { idempotency } from 'trysail/fastify';

interface Transfer {
  from: string;
  to: string;
  amount: number;
}

const OPENING_BALANCE = 100;
const balances = new Map<string, number>();
const balanceOf = (account: string): number => balances.get(account) ?? OPENING_BALANCE;

const app = Fastify();

// These balances live in memory, so the keys can too. With a database, give `store: db` and
// `transaction: true`, and write through `transactionOf(request)`.
await app.register(
  idempotency({ scope: (request) => request.headers.authorization, store: memoryStore() }),
);

app.post<{ Body: Transfer }>('/transfers', async (request, reply) => {
  const { from, to, amount } = request.body;
  balances.set(from, balanceOf(from) - amount);
  balances.set(to, balanceOf(to) + amount);
  return reply.code(201).send({ from, to, amount });
});

app.get<{ Params: { account: string } }>('/accounts/:account', async (request) => ({
  balance: balanceOf(request.params.account),
}));

await app.listen({ port: Number(process.env.PORT ?? 0), host: '127.0.0.1' });
console.log(`The bank is at http://127.0.0.1:${(app.server.address() as AddressInfo).port}`);
