import { setTimeout as pause } from 'node:timers/promises';
import { type HttpClient, httpClient } from 'trysail/http';
import type { Call, Calls, Posting, SagaStart, Transfer } from '../checker/history.js';
import type { Cluster } from '../cluster/cluster.js';
import { ACCOUNTS, WALLETS } from '../cluster/databases.js';
import type { Dice } from '../dice.js';
import { CALL_LIMIT, newCall, record } from './recorder.js';

const PROBE_TRIES = 25;
const ACCOUNTS_IN_POSTING = 10;
const EVENTS_IN_ROUND = 3;

/** The three kinds of request. Each writes itself into `calls`, and resolves once it is answered. */
export class Workload {
  readonly calls: Calls = { postings: [], transfers: [], sagas: [], stalls: [] };
  readonly tellers: HttpClient[];
  private readonly coordinators: HttpClient[];
  private readonly rounds = new Map<string, number>();

  constructor(
    { links }: Cluster,
    readonly eventsInPosting: number,
  ) {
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

  /** Makes one call at a time until each route has worked on each instance. Returns how many never did. */
  async probeRoutes(dice: Dice): Promise<number> {
    const routes = [
      ...this.tellers.flatMap((teller) => [
        () => this.post(dice, teller),
        () => this.transfer(dice, [teller], 'postgres'),
        () => this.transfer(dice, [teller], 'redis'),
      ]),
      ...this.coordinators.map((coordinator) => () => this.startSaga(dice, coordinator)),
    ];
    let dead = 0;
    for (const send of routes) {
      let tries = 0;
      while (tries < PROBE_TRIES && (await send()).outcome !== 'done') await pause(50 * ++tries);
      if (tries === PROBE_TRIES) dead++;
    }
    return dead;
  }

  /** Publishes rounds of two deposits and a withdrawal of both, which overdraws if it comes early. */
  async post(dice: Dice, teller = dice.pick(this.tellers)): Promise<Call> {
    const changes: Posting['changes'] = {};
    const rounds = this.eventsInPosting / ACCOUNTS_IN_POSTING / EVENTS_IN_ROUND;
    // Postings share a few busy accounts, so that instances contend for them.
    const busy = dice.between(0, ACCOUNTS / 100 - 1) + (this.calls.postings.length >> 4) * 12;
    const first = dice.between(0, ACCOUNTS - 1);
    for (let index = 0; index < ACCOUNTS_IN_POSTING; index++) {
      const account = `a${(index < 2 ? busy + index : first + index) % ACCOUNTS}`;
      for (let count = 0; count < rounds; count++) {
        const round = (this.rounds.get(account) ?? 0) + 1;
        this.rounds.set(account, round);
        (changes[account] ??= []).push(2 * round, 2 * round + 1, -(4 * round + 1));
      }
    }
    const call = newCall();
    this.calls.postings.push({ changes, call });
    const json = { changes, careless: dice.oneIn(40), large: dice.oneIn(50) };
    await record(call, () => teller.post('/postings', { json, idempotent: false }));
    return call;
  }

  /** Asks for a transfer, at times of both tellers at once, as a double click would. */
  async transfer(
    dice: Dice,
    tellers = dice.oneIn(5) ? this.tellers : [dice.pick(this.tellers)],
    keys: Transfer['keys'] = dice.oneIn(3) ? 'redis' : 'postgres',
  ): Promise<Call> {
    const id = this.calls.transfers.length + 1;
    const from = dice.between(0, WALLETS - 1);
    const to = (from + dice.between(1, WALLETS - 1)) % WALLETS;
    const json = { id, from, to, amount: dice.between(1, 60) };
    const transfer: Transfer = { ...json, keys, calls: [] };
    this.calls.transfers.push(transfer);
    const headers = dice.oneIn(3) ? { 'x-refuse-retries': 'yes' } : {};
    const options = { json, headers, idempotencyKey: `transfer-${id}` };
    await Promise.all(
      tellers.map((teller) => {
        const call = newCall();
        transfer.calls.push(call);
        return record(call, () => teller.post(`/transfers/${keys}`, options));
      }),
    );
    return transfer.calls[0] as Call;
  }

  async startSaga(dice: Dice, coordinator = dice.pick(this.coordinators)): Promise<Call> {
    const id = this.calls.sagas.length + 1;
    const { path, json, expected } = dice.oneIn(2) ? planOrder(id, dice) : planAward(dice);
    const call = newCall();
    this.calls.sagas.push({ id, expected, call });
    await record(call, () => coordinator.put(`${path}/${id}`, { json }));
    return call;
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
