import type { RunStep, StepResult } from '../../background/around.js';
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
  run: RunStep;
  crash: () => never;
  cancel: () => void;
  /** Puts work off until the saga has ended. */
  defer: (work: () => Promise<unknown>) => void;
}

const inDoubt = (error: Error): StepResult => ({ ok: false, error, outcome: 'unknown' });

const lostReply = (): StepResult => inDoubt(new Error('The reply was lost.'));
/** An error that no retry can mend ends the retries without sitting through them. */
const silence = (): StepResult =>
  inDoubt(Object.assign(new Error('No answer ever came.'), { retryable: false }));

/** Each fault, as it reads in a report and as it is carried out. */
export const FAULTS = {
  'crash-before': {
    story: 'the worker dies just before',
    inject: async ({ crash }: Sabotage): Promise<StepResult> => crash(),
  },
  'crash-after': {
    story: 'the worker dies just after',
    inject: ({ run, crash }: Sabotage): Promise<StepResult> => run().then(crash),
  },
  'lost-reply': {
    story: 'one reply is lost from',
    inject: ({ run }: Sabotage): Promise<StepResult> => run().then(lostReply),
  },
  'no-reply': {
    story: 'no reply ever comes from',
    inject: ({ run }: Sabotage): Promise<StepResult> => run().then(silence),
  },
  'lost-request': {
    story: 'no request ever reaches',
    inject: async (): Promise<StepResult> => silence(),
  },
  'late-request': {
    story: 'the undo overtakes',
    async inject({ run, defer }: Sabotage): Promise<StepResult> {
      defer(run);
      return silence();
    },
  },
  refusal: {
    story: 'a refusal comes from',
    async inject(): Promise<StepResult> {
      return { ok: false, error: new Refusal('Refused by testSaga.'), outcome: 'refused' };
    },
  },
  cancel: {
    story: 'the saga is cancelled during',
    inject({ run, cancel }: Sabotage): Promise<StepResult> {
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
