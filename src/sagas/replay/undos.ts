import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import type { Entry } from './history.js';
import type { Branch, Operation } from './operation.js';

/** Gives the undos that may run now, and none once all are done. */
export type Undos = () => Operation[];

/**
 * Orders the undos of what a body asked for: last started first, with a map in the place of one step.
 * `begin` is called for each step as its undo is reached.
 */
export function orderUndos(
  asked: Iterable<Operation>,
  needsUndo: (entry: Entry) => boolean,
  begin: (step: Operation) => Operation,
): Undos {
  const ofBody: Undos[] = [];
  const parts = new Map<Entry | Branch, Undos[]>();

  function group(owner: Entry | Branch, within: Undos[], concurrency = 1): Undos[] {
    const own: Undos[] = [];
    parts.set(owner, own);
    within.push(lastFirst(own, concurrency));
    return own;
  }
  const partsOf = (branch: Branch | undefined): Undos[] =>
    branch ? (parts.get(branch) ?? group(branch, parts.get(branch.map) as Undos[])) : ofBody;

  for (const operation of asked) {
    const { entry, branch } = operation;
    if (entry.kind === 'map') group(entry, partsOf(branch), entry.concurrency);
    if (!needsUndo(entry)) continue;
    let undo: Operation | undefined;
    partsOf(branch).push(() => ((undo ??= begin(operation)).entry.state === 'done' ? [] : [undo]));
  }
  return lastFirst(ofBody, 1);
}

/** Works through `parts` from the end, so many at a time. One that is stuck keeps its place. */
function lastFirst(parts: Undos[], concurrency: number): Undos {
  let active: Undos[] = [];
  return () => {
    const due: Operation[] = [];
    const hasMore = (part: Undos): boolean => due.length < due.push(...part());
    active = active.filter(hasMore);
    while (active.length < concurrency && parts.length > 0) {
      const part = parts.pop() as Undos;
      if (hasMore(part)) active.push(part);
    }
    return due;
  };
}

/** A step whose undo was removed from the code after it ran cannot be undone, and must say so. */
export function withUndo({ step, name }: Operation): Operation['step'] {
  if (!step || step.undo) return step;
  const undo = (): never => {
    throw new UsageError(`Step ${show(name)} had an undo when it ran, but the code now has none.`, {
      code: 'HISTORY_MISMATCH',
    });
  };
  return { ...step, undo };
}
