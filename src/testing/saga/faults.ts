import { Refusal } from '../../core/errors.js';
import type { Entry } from '../../sagas/replay/history.js';

/** What `testSaga` can do to a step or an undo. */
export type SagaFaultKind = keyof typeof FAULTS;

/** One fault, at the first attempt of a step or its undo. */
export interface SagaFault {
  kind: SagaFaultKind;
  step: string;
  phase: 'run' | 'undo';
}

/** What a fault can do to the saga around it. */
export interface Sabotage {
  /** Runs the user's code. */
  run: () => Promise<unknown>;
  crash: () => never;
  cancel: () => void;
  /** Puts work off until the saga has ended. */
  defer: (work: () => Promise<unknown>) => void;
}

const ignore = (): void => {};

const lostReply = (): Error => new Error('The reply was lost.');
/** Asking for a wait that no `retryFor` allows ends the retries without sitting through them. */
const silence = (): Error =>
  Object.assign(new Error('No answer ever came.'), { retryAfter: Number.MAX_SAFE_INTEGER });

/** Each fault, as it reads in a report and as it is carried out. */
export const FAULTS = {
  'crash-before': {
    story: 'the worker dies just before',
    inject: async ({ crash }: Sabotage): Promise<unknown> => crash(),
  },
  'crash-after': {
    story: 'the worker dies just after',
    inject: ({ run, crash }: Sabotage): Promise<unknown> => run().then(crash, crash),
  },
  'lost-reply': {
    story: 'one reply is lost from',
    async inject({ run }: Sabotage): Promise<unknown> {
      await run().catch(ignore);
      throw lostReply();
    },
  },
  'no-reply': {
    story: 'no reply ever comes from',
    async inject({ run }: Sabotage): Promise<unknown> {
      await run().catch(ignore);
      throw silence();
    },
  },
  'lost-request': {
    story: 'no request ever reaches',
    inject: (): Promise<unknown> => Promise.reject(silence()),
  },
  'late-request': {
    story: 'the undo overtakes',
    inject({ run, defer }: Sabotage): Promise<unknown> {
      defer(() => run().catch(ignore));
      return Promise.reject(silence());
    },
  },
  refusal: {
    story: 'a refusal comes from',
    inject: (): Promise<unknown> => Promise.reject(new Refusal('Refused by testSaga.')),
  },
  cancel: {
    story: 'the saga is cancelled during',
    inject({ run, cancel }: Sabotage): Promise<unknown> {
      cancel();
      return run();
    },
  },
};

const SURVIVABLE: SagaFaultKind[] = ['crash-before', 'crash-after', 'lost-reply'];
const DECISIVE: SagaFaultKind[] = ['refusal', 'cancel'];
const DOUBTFUL: SagaFaultKind[] = ['no-reply', 'lost-request', 'late-request'];

/** The faults to try on this entry of a history. */
export function faultsFor({ kind, name: step, attempts, undoable }: Entry): SagaFault[] {
  if (attempts === 0) return [];
  if (kind === 'undo') return SURVIVABLE.map((fault) => ({ kind: fault, step, phase: 'undo' }));
  // A transaction is never in doubt. Without an undo, nothing can overtake a step.
  const doubtful = DOUBTFUL.filter(
    (fault) => kind === 'step' && (undoable || fault !== 'late-request'),
  );
  return [...SURVIVABLE, ...DECISIVE, ...doubtful].map((fault) => ({
    kind: fault,
    step,
    phase: 'run',
  }));
}

/** Tells a run's faults in words. */
export function describeFaults(faults: readonly SagaFault[]): string {
  const stories = faults.map(
    ({ kind, step, phase }) =>
      `${FAULTS[kind].story} ${phase === 'undo' ? 'the undo of' : 'step'} ${JSON.stringify(step)}`,
  );
  return stories.join(', and ') || 'nothing goes wrong';
}
