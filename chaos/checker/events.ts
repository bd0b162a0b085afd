import { type History, type Posting, type Violation, wasDenied } from './history.js';

interface Published {
  posting: Posting;
  /** Its place among the posting's changes to this account. */
  place: number;
  applied: boolean;
}

/** Order is judged by the callers' clock alone: no sequence number from the library is read. */
export function* checkEvents({ postings, final }: History): Generator<Violation> {
  const published = new Map<string, Published>();
  for (const posting of postings) {
    for (const [account, changes] of Object.entries(posting.changes)) {
      changes.forEach((change, place) =>
        published.set(`${account} ${change}`, { posting, place, applied: false }),
      );
    }
  }
  for (const [account, balances] of Object.entries(final.ledger)) {
    yield* checkAccount(account, balances, published);
  }
  const landed = new Set([...published.values()].flatMap((e) => (e.applied ? [e.posting] : [])));
  for (const [name, { posting, applied }] of published) {
    const { outcome } = posting.call;
    if (applied && wasDenied(posting.call)) {
      yield { rule: 'wrong-outcome', detail: `Event ${name} was handled, but was ${outcome}.` };
    } else if (!applied && (outcome === 'done' || landed.has(posting))) {
      yield { rule: 'event-lost', detail: `Event ${name} (${outcome}) was never handled.` };
    }
  }
}

function* checkAccount(
  account: string,
  balances: number[],
  published: Map<string, Published>,
): Generator<Violation> {
  let previous: Published | undefined;
  let latestStart = -Infinity;
  for (const [index, balance] of balances.entries()) {
    const name = `${account} ${balance - (balances[index - 1] ?? 0)}`;
    const event = published.get(name);
    if (balance < 0) yield { rule: 'balance-below-zero', detail: `Event ${name} left ${balance}.` };
    if (!event) {
      yield { rule: 'event-unasked', detail: `Nobody published ${name}.` };
    } else if (event.applied) {
      yield { rule: 'event-doubled', detail: `Event ${name} was handled again.` };
    } else {
      const { outcome, started, ended = Infinity } = event.posting.call;
      const follows = previous?.posting === event.posting && previous.place === event.place - 1;
      // A posting in doubt may land at any later time, so only an acknowledged one can be overtaken.
      const wasOvertaken = outcome === 'done' && ended < latestStart;
      if (wasOvertaken || (event.place > 0 && !follows)) {
        yield { rule: 'event-out-of-order', detail: `Event ${name} was handled out of turn.` };
      }
      event.applied = true;
      latestStart = Math.max(latestStart, started);
      previous = event;
    }
  }
}
