import type { Failure } from './wait.js';

/** What one instance believes about a key. The cursor's row has the last word. */
interface Known {
  /** The cursor's sequence when last seen. */
  readonly position: number | undefined;
  /** The sequence at which this instance took charge of the key's parked events. */
  readonly ownedAt: number | undefined;
  /** Whether more may be parked, so that the cursor must be read once the events in memory have run. */
  readonly revisit: boolean;
  /** Events up to this sequence may have killed a process, so their starts are recorded first. */
  readonly suspectThrough: number;
  /** Events up to this sequence may have been given to a handler before, by any instance. */
  readonly triedThrough: number;
  /** The failures and crashes recorded against the event after `position`. */
  readonly attempts: number;
  readonly crashes: number;
  /** Setbacks in a row that were no event's fault, and how many of them met a running handler. */
  readonly setbacks: number;
  readonly mishaps: number;
}

/** What must come before any more of a key's events run: a look at its cursor, or a locked read. */
type Check = 'none' | 'peek' | 'reconcile';

/** What a run leaves for the next locked read to settle. */
interface Unsettled {
  /** The token of this instance's hold on the key. */
  readonly hold: string | null;
  /** A failure that is not in the database yet. */
  readonly failure: Failure | undefined;
}

/** What one instance is doing about a key. ARCHITECTURE.md has the diagram. */
export type LaneState = { readonly known: Known } & (
  | /** Nothing is in memory, and the key is forgotten. */ { readonly name: 'idle' }
  /** Its first event seems to be next. One that has crashed a process is `'quarantined'`: those run one at a time. */
  | { readonly name: 'ready' | 'quarantined' }
  /** Its first event is early, or may be: another instance may be about to handle the one before. */
  | { readonly name: 'polling'; readonly check: Check }
  /** It is in a job, or in two while one begins behind the other's COMMIT. */
  | ({ readonly name: 'running'; readonly jobs: number; readonly check: Check } & Unsettled)
  /** It needs a locked read: after a pause, as soon as there is room for one, or it is having one. */
  | ({ readonly name: 'delayed' | 'stale' | 'reconciling' } & Unsettled)
);

type Running = Extract<LaneState, { name: 'running' }>;

/** What can happen to a key. */
export type Input =
  /** An event was added. `redelivered` is its sequence, if the broker had sent it before. */
  | { type: 'arrived'; redelivered: number | undefined; wary: boolean }
  /** The database may have events or news for it. */
  | { type: 'nudged' }
  /** Its cursor was read with no lock. At a `standstill`, waiting for another instance has stopped paying. */
  | { type: 'peeked'; position: number | undefined; troubled: boolean; standstill: boolean }
  | { type: 'jobStarted' | 'jobEnded' }
  | { type: 'held'; hold: string }
  | { type: 'tried' | 'suspected'; through: number }
  | { type: 'committed'; through: number; more: boolean }
  /** Its first event was not next in order, or its cursor was locked. */
  | { type: 'missed' }
  /** Its job failed through no event's fault. A `mishap` met the handler of an event that ran alone. */
  | { type: 'setBack'; mishap: boolean }
  | { type: 'failed'; failure: Failure }
  | { type: 'delayOver' | 'reconcileStarted' | 'reconcileFailed' }
  | ({ type: 'reconciled' } & Reading);

/** What a locked read found. `inCharge` says that the key has parked events, which are this instance's to run. */
interface Reading extends Pick<Known, 'attempts' | 'crashes' | 'suspectThrough' | 'triedThrough'> {
  position: number;
  canRun: boolean;
  inCharge: boolean;
}

const SETTLED: Unsettled = { hold: null, failure: undefined };

export const IDLE: LaneState = {
  name: 'idle',
  known: {
    position: undefined,
    ownedAt: undefined,
    revisit: false,
    suspectThrough: 0,
    triedThrough: 0,
    attempts: 0,
    crashes: 0,
    setbacks: 0,
    mishaps: 0,
  },
};

/**
 * A key's next state. `first` is the sequence of its first event in memory. An input that means
 * nothing in a state leaves it as it is. No I/O.
 */
export function transition(state: LaneState, input: Input, first: number | undefined): LaneState {
  const { known } = state;
  switch (input.type) {
    case 'arrived': {
      const { redelivered, wary } = input;
      const marked = redelivered ? withMarks(known, redelivered, redelivered) : known;
      if (state.name !== 'idle') return rerouted(state, marked, first);
      return route(marked, redelivered ? 'reconcile' : wary ? 'peek' : 'none', first);
    }
    case 'nudged':
      return rerouted(state, { ...known, revisit: true }, first);
    case 'tried':
      return knowing(state, withMarks(known, input.through, 0));
    case 'suspected':
      return knowing(state, withMarks(known, 0, input.through));
  }
  switch (state.name) {
    case 'idle':
      return state;
    case 'ready':
    case 'quarantined':
      if (input.type !== 'jobStarted') return state;
      return { name: 'running', known, jobs: 1, check: 'none', hold: null, failure: undefined };
    case 'polling': {
      if (input.type !== 'peeked') return state;
      const { position, troubled, standstill } = input;
      const seen = { ...known, position };
      const next = route(seen, troubled || position === undefined ? 'reconcile' : 'none', first);
      return standstill && next.name === 'polling' ? route(seen, 'reconcile', first) : next;
    }
    case 'running':
      return whileRunning(state, input, first);
    case 'delayed':
      return input.type === 'delayOver' ? { ...state, name: 'stale' } : state;
    case 'stale':
      if (input.type !== 'reconcileStarted') return state;
      return { ...state, name: 'reconciling', known: { ...known, revisit: false } };
    case 'reconciling':
      if (input.type === 'reconciled') return route(afterReading(known, input), 'none', first);
      if (input.type !== 'reconcileFailed') return state;
      // The cursor may be missing, not locked: those of idle plain keys are pruned.
      return toReconcile({ ...known, position: undefined, setbacks: known.setbacks + 1 }, state);
  }
}

/** Whether a key's first event has a past that should keep it out of a shared transaction. */
export function needsCare({ known }: LaneState, first: number): boolean {
  return known.attempts > 0 || first <= known.suspectThrough;
}

function whileRunning(state: Running, input: Input, first: number | undefined): LaneState {
  const { known } = state;
  switch (input.type) {
    case 'jobStarted':
      return { ...state, jobs: state.jobs + 1 };
    case 'held':
      return { ...state, hold: input.hold };
    case 'committed': {
      const { through: position, more } = input;
      const moved: Known = {
        position,
        ownedAt: more ? position : undefined,
        revisit: known.revisit || more,
        suspectThrough: known.suspectThrough,
        triedThrough: known.triedThrough,
        attempts: 0,
        crashes: 0,
        setbacks: 0,
        mishaps: 0,
      };
      return running(state, moved, null);
    }
    case 'missed': {
      const isFirst = known.setbacks === 0 && !needsCare(state, first ?? Infinity);
      const check = isFirst && state.check === 'none' ? 'peek' : 'reconcile';
      return { ...state, check, known: { ...known, setbacks: known.setbacks + 1 } };
    }
    case 'setBack': {
      const [setbacks, mishaps] = [known.setbacks + 1, known.mishaps + Number(input.mishap)];
      return { ...state, check: 'reconcile', known: { ...known, setbacks, mishaps } };
    }
    case 'failed': {
      const { failure } = input;
      return { ...state, check: 'reconcile', failure, known: { ...known, mishaps: 0 } };
    }
    case 'jobEnded':
      if (state.jobs > 1) return { ...state, jobs: state.jobs - 1 };
      if (state.check === 'reconcile' || state.hold !== null) return toReconcile(known, state);
      return route(known, state.check, first);
    default:
      return state;
  }
}

/** The state of a key that nothing is being done about. */
function route(known: Known, check: Check, first: number | undefined): LaneState {
  const { position, revisit } = known;
  if (check === 'reconcile') return { name: 'stale', known, ...SETTLED };
  if (first === undefined) return revisit ? route(known, 'reconcile', first) : IDLE;
  const ahead = position === undefined ? 0 : first - position - 1;
  if (check === 'none' && ahead === 0) {
    return { name: known.crashes > 0 ? 'quarantined' : 'ready', known };
  }
  const mayWait = !revisit && (check === 'peek' || ahead > 0);
  return mayWait ? { name: 'polling', known, check } : route(known, 'reconcile', first);
}

/** Takes in news, which moves a key only if it is waiting for nothing else. */
function rerouted(state: LaneState, known: Known, first: number | undefined): LaneState {
  if ('hold' in state) return known === state.known ? state : knowing(state, known);
  return route(known, state.name === 'polling' ? state.check : 'none', first);
}

/** One setback is routine. After more, it pauses first. */
function toReconcile(known: Known, { hold, failure }: Unsettled): LaneState {
  return { name: known.setbacks < 2 ? 'stale' : 'delayed', known, hold, failure };
}

function afterReading(known: Known, reading: Reading): Known {
  const { position, canRun, inCharge, attempts, crashes } = reading;
  return {
    ...withMarks(known, reading.triedThrough, reading.suspectThrough),
    position,
    ownedAt: inCharge ? position : undefined,
    revisit: known.revisit || inCharge,
    attempts,
    crashes,
    setbacks: canRun && position === known.position ? known.setbacks : 0,
    mishaps: position > (known.position ?? Infinity) ? 0 : known.mishaps,
  };
}

// Every event passes through the functions below, where a spread would cost ten times as much.

function withMarks(known: Known, tried: number, suspect: number): Known {
  return {
    position: known.position,
    ownedAt: known.ownedAt,
    revisit: known.revisit,
    suspectThrough: Math.max(known.suspectThrough, suspect),
    triedThrough: Math.max(known.triedThrough, tried),
    attempts: known.attempts,
    crashes: known.crashes,
    setbacks: known.setbacks,
    mishaps: known.mishaps,
  };
}

function knowing(state: LaneState, known: Known): LaneState {
  return state.name === 'running' ? running(state, known, state.hold) : { ...state, known };
}

function running({ jobs, check, failure }: Running, known: Known, hold: string | null): Running {
  return { name: 'running', known, jobs, check, hold, failure };
}
