import type { CheckedStep } from '../step-options.js';
import type { Entry, StepKind } from './history.js';

/** Something that a saga's body asked for. */
export interface Request {
  readonly kind: StepKind;
  readonly name: string;
  /** The code of a step, a transaction or an undo. */
  readonly step?: CheckedStep | undefined;
  /** The length of a sleep, or the timeout of a wait. */
  readonly duration?: number | undefined;
  /** The signal that a wait is for. */
  readonly signal?: string | undefined;
}

/** A request, with the entry that records it. */
export interface Operation extends Request {
  readonly entry: Entry;
  /** For an undo, the entry of its step. */
  readonly undoes?: Entry | undefined;
}
