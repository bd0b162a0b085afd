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
  /** When a sleep ends, if it has no length. */
  readonly until?: number | undefined;
  readonly map?: MapRequest | undefined;
  /** The signal that a wait is for. */
  readonly signal?: string | undefined;
}

/** What a map is to run. */
export interface MapRequest {
  readonly items: readonly unknown[];
  readonly concurrency: number;
  readonly run: (branch: Branch, item: unknown, index: number) => unknown;
}

/** The part of a body that deals with one item of a map. */
export interface Branch {
  readonly map: Entry;
  /** The branch that its map is in, if any. */
  readonly parent: Branch | undefined;
  readonly depth: number;
  /** Begins the name of everything that it asks for. */
  readonly prefix: string;
}

/** A request, with the entry that records it. */
export interface Operation extends Request {
  readonly entry: Entry;
  /** For an undo, the entry of its step. */
  readonly undoes?: Entry | undefined;
  /** The branch that asked for it, if one did. */
  readonly branch?: Branch | undefined;
}
