import { backoffRule } from '../core/backoff.js';
import type { Clock } from '../core/clock.js';
import type { Logger } from '../core/logger.js';
import { sleep } from '../core/scope.js';
import { DatabaseError, isTransient, sqlStateOf, transientFailureOf } from '../database/errors.js';
import type { Decisions } from './decisions.js';
import type { Participant } from './participant.js';
import { BEING_FINISHED } from './recovery.js';
import type { Decision } from './types.js';

export interface SecondPhaseOptions {
  participants: readonly Participant[];
  decisions: Decisions;
  retryFor: number;
  clock: Clock;
  logger: Logger;
}

const backoff = backoffRule({ initial: '20ms', max: '1s' })(undefined, 'backoff');

/** Decides a transaction that is prepared everywhere, and carries the decision out. */
export class SecondPhase {
  constructor(private readonly options: SecondPhaseOptions) {}

  /** Commits, and returns the participants that are left to recovery. */
  async commit(id: string): Promise<string[]> {
    const decision = await this.decide(id);
    const pending = await this.finish(id, decision);
    if (decision === 'commit') return pending;
    throw new DatabaseError(
      `Transaction ${id} stayed prepared for longer than abandonAfter, so recovery aborted it. Nothing was committed.`,
      { code: 'TWO_PHASE_ABANDONED', outcome: 'not-run' },
    );
  }

  /** Tells every participant, and returns those that could not be told. */
  async finish(id: string, decision: Decision): Promise<string[]> {
    const { participants, logger } = this.options;
    const tell = async (participant: Participant): Promise<string[]> => {
      try {
        await this.persist(() => participant.finish(id, decision));
        return [];
      } catch (err) {
        const fields = { err, id, decision, participant: participant.name };
        logger.warn(fields, 'A participant did not take the decision. Recovery will bring it.');
        return [participant.name];
      }
    };
    return (await Promise.all(participants.map(tell))).flat();
  }

  private async decide(id: string): Promise<Decision> {
    const { decisions, participants } = this.options;
    const names = participants.map(({ name }) => name);
    let inDoubt = false;
    const propose = (): Promise<Decision> =>
      decisions.decide(id, 'commit', names).catch((error) => {
        inDoubt ||= transientFailureOf(error) === 'commit-unknown';
        throw error;
      });
    try {
      return await this.persist(propose);
    } catch (cause) {
      if (inDoubt) throw decisionUnknown(id, cause);
      // No proposal can still land and none will follow, so an abort is the only decision left.
      await this.finish(id, 'abort');
      throw cause;
    }
  }

  /** Each step of this phase can be repeated safely. */
  private async persist<Result>(step: () => Promise<Result>): Promise<Result> {
    const { clock, retryFor } = this.options;
    const deadline = clock.now() + retryFor;
    for (let failures = 1; ; failures++) {
      try {
        return await step();
      } catch (error) {
        const delay = backoff(failures);
        const passing = isTransient(error) || sqlStateOf(error) === BEING_FINISHED;
        if (!passing || clock.now() + delay > deadline) throw error;
        await sleep(clock, delay);
      }
    }
  }
}

function decisionUnknown(id: string, cause: unknown): DatabaseError {
  return new DatabaseError(
    `The decision on transaction ${id} was sent but not confirmed. Recovery will commit it everywhere or nowhere: ask decisionOf(id).`,
    { code: 'COMMIT_UNKNOWN', outcome: 'unknown', cause },
  );
}
