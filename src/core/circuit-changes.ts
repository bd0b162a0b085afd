import { HookList } from './hook-list.js';

/** A breaker opened, opened again after a failed probe, or closed. */
export interface CircuitChange {
  /** Tells apart this process's breakers, which may share a name. */
  id: number;
  name: string;
  /** Absent when it closed. */
  opened?: { openFor: number; error: unknown } | undefined;
}

/** Who is told of every breaker in the process. Databases listen, so that `trysail status` can name one. */
export const circuitListeners = new HookList<(change: CircuitChange) => void>();
