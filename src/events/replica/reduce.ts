import { groupBy } from '../../core/group-by.js';
import { writeJson } from '../../core/json.js';
import { show } from '../../core/show.js';
import type { Transaction } from '../../database/types.js';
import { BYTES_PER_STATEMENT, type Rows } from './rows.js';

const MAX_STATE_BYTES = 16_000_000;

/** Gathers keys' new states, and writes many with one statement. */
export class StateWriter<State> {
  private readonly states = new Map<string, string | undefined>();
  private bytes = 0;

  constructor(
    private readonly rows: Rows<State>,
    private readonly tx: Transaction,
  ) {}

  async set(key: string, json: string | undefined): Promise<void> {
    this.states.set(key, json);
    this.bytes += json?.length ?? 0;
    if (this.bytes < BYTES_PER_STATEMENT) return;
    this.flush();
    await this.tx.flush();
  }

  flush(): void {
    this.rows.write(this.tx, this.states);
    this.states.clear();
    this.bytes = 0;
  }
}

/** A state as it is stored, or `undefined` if its row is to go. */
export function jsonOf(key: string, state: unknown): string | undefined {
  return state == null ? undefined : writeJson(state, `The state of ${show(key)}`, MAX_STATE_BYTES);
}

/** Folds events into their keys' rows, with one read and one write for as many as fit. */
export async function reduceAll<State, Event extends { key: string }>(
  rows: Rows<State>,
  reduce: (state: State | undefined, event: Event) => unknown,
  events: Event[],
  tx: Transaction,
): Promise<void> {
  const waiting = groupBy(events, 'key');
  const writer = new StateWriter(rows, tx);
  while (waiting.size > 0) {
    const stored = await rows.lock(tx, [...waiting.keys()]);
    for (const [key, list] of waiting) {
      let json = stored.get(key);
      if (json === null) continue;
      // Through JSON each time, so that a state does not depend on which events shared a list.
      for (const event of list) {
        json = jsonOf(key, await reduce(json === undefined ? json : JSON.parse(json), event));
      }
      waiting.delete(key);
      await writer.set(key, json);
    }
  }
  writer.flush();
}
