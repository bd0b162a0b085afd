import { sqlStateOf } from '../database/errors.js';
import type { Decisions } from './decisions.js';
import type { Participant } from './participant.js';
import type { InDoubt, InDoubtList, TwoPhaseEvents } from './types.js';

/** Another session is finishing the same transaction at this moment. */
export const BEING_FINISHED = '55000';

export interface RecoveryOptions {
  participants: readonly Participant[];
  decisions: Decisions;
  abandonAfter: number;
  retention: number;
  /** Whether this process is still working on it. */
  isRunning(id: string): boolean;
  onRecovered(event: TwoPhaseEvents['recovered']): void;
}

/** Finishes the transactions that a coordinator, here or elsewhere, has left prepared. */
export class Recovery {
  /** How many the last pass tried to finish and could not. */
  inDoubt = 0;

  constructor(private readonly options: RecoveryOptions) {}

  async list(): Promise<InDoubtList> {
    const found = new Map<string, InDoubt>();
    const unreachable: InDoubtList['unreachable'] = [];
    const ask = async (participant: Participant): Promise<void> => {
      const { name } = participant;
      try {
        for (const { id, age } of await participant.listPrepared()) {
          const { participants = [], age: oldest = age } = found.get(id) ?? {};
          const names = [...participants, name].sort();
          found.set(id, {
            id,
            participants: names,
            decision: undefined,
            age: Math.max(age, oldest),
          });
        }
      } catch (error) {
        unreachable.push({ participant: name, error });
      }
    };
    await Promise.all(this.options.participants.map(ask));
    const decided = await this.options.decisions.find([...found.keys()]);
    const transactions = [...found.values()]
      .map((each) => ({ ...each, decision: decided.get(each.id) }))
      .sort((left, right) => right.age - left.age);
    return { transactions, unreachable };
  }

  /** One pass. A failure in one database holds up no other, and is thrown at the end. */
  async run(): Promise<boolean> {
    const { decisions, participants, retention } = this.options;
    const asOf = await decisions.now();
    const { transactions, unreachable } = await this.list();
    const errors = unreachable.map(({ error }) => error);
    let left = 0;
    for (const transaction of transactions.filter((each) => this.isDue(each))) {
      if (!(await this.settle(transaction, errors))) left++;
    }
    this.inDoubt = left;
    const asked = participants
      .map(({ name }) => name)
      .filter((name) => !unreachable.some(({ participant }) => participant === name));
    const stillPrepared = transactions.map(({ id }) => id);
    const more = await decisions.prune({ asOf, asked, stillPrepared }, retention);
    if (errors.length > 0) throw errors[0];
    return more;
  }

  /** A coordinator is given its time, unless it has decided and is not known to be at work. */
  private isDue({ id, decision, age }: InDoubt): boolean {
    return (
      age >= this.options.abandonAfter || (decision !== undefined && !this.options.isRunning(id))
    );
  }

  private async settle(transaction: InDoubt, errors: unknown[]): Promise<boolean> {
    const { decisions, participants } = this.options;
    const { id } = transaction;
    // Finding no decision proves nothing, as a live coordinator may be about to commit. So recovery
    // proposes an abort, and like the coordinator it obeys whichever was recorded first.
    const decision = await decisions.decide(
      id,
      transaction.decision ?? 'abort',
      transaction.participants,
    );
    let settled = true;
    for (const participant of participants) {
      if (!transaction.participants.includes(participant.name)) continue;
      try {
        const finished = await participant.finish(id, decision);
        if (finished) this.options.onRecovered({ id, participant: participant.name, decision });
      } catch (error) {
        settled = false;
        if (sqlStateOf(error) !== BEING_FINISHED) errors.push(error);
      }
    }
    return settled;
  }
}
