import { AsyncLocalStorage } from 'node:async_hooks';

/** A barrier that is running, and so the owner of the queue that barriers inside it wait in. */
interface Turn {
  handle: object;
  isOpen: boolean;
  outer: Turn | undefined;
}

const ambient = new AsyncLocalStorage<Turn>();
const lastIn = new WeakMap<object, Promise<unknown>>();
let openTurns = 0;

/**
 * Runs the barriers of one transaction one at a time. Side by side, one's rollback to its savepoint
 * would take back the other's work, and two with one key would both find it free.
 */
export function inTurn<Result>(handle: object, work: () => Promise<Result>): Promise<Result> {
  const outer = ambient.getStore();
  let owner = outer;
  while (owner && !(owner.isOpen && owner.handle === handle)) owner = owner.outer;
  const queue = owner ?? handle;

  async function take(): Promise<Result> {
    const turn = { handle, isOpen: true, outer };
    openTurns++;
    try {
      return await ambient.run(turn, work);
    } finally {
      turn.isOpen = false;
      // While the storage is on, it slows every promise in the process.
      if (--openTurns === 0) ambient.disable();
    }
  }
  const result = lastIn.get(queue)?.then(take) ?? take();
  lastIn.set(
    queue,
    result.catch(() => {}),
  );
  return result;
}
