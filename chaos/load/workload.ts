import { type HttpClient, httpClient } from 'trysail/http';
import type { Call, Calls, Posting, SagaStart, Transfer } from '../checker/history.js';
import type { Cluster } from '../cluster/cluster.js';
import { ACCOUNTS, WALLETS } from '../cluster/databases.js';
import type { Dice } from '../dice.js';
import { CALL_LIMIT, newCall, record } from './recorder.js';

const ACCOUNTS_IN_POSTING = 10;
const ROUNDS_IN_POSTING = 2;
export const EVENTS_IN_POSTING = ACCOUNTS_IN_POSTING * ROUNDS_IN_POSTING * 3;

/** The three kinds of request. Each writes itself into `calls`, and resolves once it is answered. */
export class Workload {
  readonly calls: Calls = { postings: [], transfers: [], sagas: [], stalls: [] };
  readonly tellers: HttpClient[];
  private readonly coordinators: HttpClient[];
  private readonly rounds = new Map<string, number>();

  constructor({ links }: Cluster) {
    const clientsOf = (role: string): HttpClient[] =>
      [1, 2].map((instance) =>
        httpClient({
          baseUrl: links.get(`load>${role}-${instance}`)?.url ?? '',
          timeout: CALL_LIMIT,
          attemptTimeout: CALL_LIMIT * 0.6,
          idempotencyKeys: true,
          retry: { backoff: { initial: '30ms' } },
          circuitBreaker: { openFor: '300ms' },
        }),
      );
    this.tellers = clientsOf('teller');
    this.coordinators = clientsOf('coordinator');
  }

  /** Returns a count of the routes, on each instance, that have not succeeded since this call. */
  awaitEveryRoute(): () => number {
    const routes: [HttpClient[], string[]][] = [
      [this.tellers, ['/postings', '/transfers/postgres', '/transfers/redis']],
      [this.coordinators, ['/orders', '/awards']],
    ];
    const unheard = new Set<string>();
    for (const [clients, paths] of routes) {
      for (const [instance, client] of clients.entries()) {
        for (const path of paths) {
          unheard.add(instance + path);
          client.on(
            'succeeded',
            ({ url }) => url.includes(path) && unheard.delete(instance + path),
          );
        }
      }
    }
    return () => unheard.size;
  }

  /** Publishes rounds of two deposits and a withdrawal of both, which overdraws if it comes early. */
  async post(dice: Dice, teller = dice.pick(this.tellers)): Promise<Call> {
    const changes: Posting['changes'] = {};
    // Postings share a few busy accounts, so that instances contend for them.
    const busy = dice.between(0, ACCOUNTS / 100 - 1) + (this.calls.postings.length >> 4) * 12;
    const first = dice.between(0, ACCOUNTS - 1);
    for (let index = 0; index < ACCOUNTS_IN_POSTING; index++) {
      const account = `a${(index < 2 ? busy + index : first + index) % ACCOUNTS}`;
      for (let count = 0; count < ROUNDS_IN_POSTING; count++) {
        const round = (this.rounds.get(account) ?? 0) + 1;
        this.rounds.set(account, round);
        (changes[account] ??= []).push(2 * round, 2 * round + 1, -(4 * round + 1));
      }
    }
    const call = newCall();
    this.calls.postings.push({ changes, call });
    const json = { changes, careless: dice.oneIn(40) };
    await record(call, () => teller.post('/postings', { json, idempotent: false }));
    return call;
  }

  /** Asks for a transfer, at times of both tellers at once, as a double click would. */
  async transfer(dice: Dice): Promise<void> {
    const id = this.calls.transfers.length + 1;
    const from = dice.between(0, WALLETS - 1);
    const to = (from + dice.between(1, WALLETS - 1)) % WALLETS;
    const json = { id, from, to, amount: dice.between(1, 60) };
    const transfer: Transfer = { ...json, keys: dice.oneIn(3) ? 'redis' : 'postgres', calls: [] };
    this.calls.transfers.push(transfer);
    const headers = dice.oneIn(3) ? { 'x-refuse-retries': 'yes' } : {};
    const options = { json, headers, idempotencyKey: `transfer-${id}` };
    await Promise.all(
      (dice.oneIn(5) ? this.tellers : [dice.pick(this.tellers)]).map((teller) => {
        const call = newCall();
        transfer.calls.push(call);
        return record(call, () => teller.post(`/transfers/${transfer.keys}`, options));
      }),
    );
  }

  async startSaga(dice: Dice): Promise<void> {
    const id = this.calls.sagas.length + 1;
    const { path, json, expected } = dice.oneIn(2) ? planOrder(id, dice) : planAward(dice);
    const call = newCall();
    this.calls.sagas.push({ id, expected, call });
    await record(call, () => dice.pick(this.coordinators).put(`${path}/${id}`, { json }));
  }
}

interface SagaPlan {
  path: string;
  json: object;
  expected: SagaStart['expected'];
}

/** One order in three is refused: for its card at the second step, or its address at the third. */
function planOrder(id: number, dice: Dice): SagaPlan {
  const flaw = dice.oneIn(3) ? dice.pick([{ customer: 'broke' }, { address: '' }]) : undefined;
  return {
    path: '/orders',
    json: { customer: 'rich', quantity: id, address: '1 Quay Street', ...flaw },
    expected: flaw
      ? { status: 'compensated', effects: [] }
      : { status: 'completed', effects: ['reserved', 'charged', 'shipped'] },
  };
}

function planAward(dice: Dice): SagaPlan {
  const refuse = dice.oneIn(3);
  return {
    path: '/awards',
    json: { refuse },
    expected: refuse
      ? { status: 'compensated', effects: ['earned', 'taken back'] }
      : { status: 'completed', effects: ['earned', 'bonus'] },
  };
}
