import { AsyncLocalStorage } from 'node:async_hooks';

const ambient = new AsyncLocalStorage<{ open: boolean }>();
let openAttempts = 0;

/**
 * Runs an attempt at an operation (a step, an event, a keyed request, an outer call) that an earlier
 * attempt may already have carried out. No `run` inside it ends `'not-run'`: code that took that for
 * "nothing has happened" would go on to do the work some other way.
 */
export function withDoubt<Result>(attempt: () => Result): Promise<Awaited<Result>> {
  const mark = { open: true };
  openAttempts++;
  // A thenable such as an ORM's query starts its work in `then`, so that is called in here too.
  const result = ambient.run(mark, async (): Promise<Awaited<Result>> => await attempt());
  const close = (): void => {
    mark.open = false;
    // While the storage is on, it slows every promise in the process.
    if (--openAttempts === 0) ambient.disable();
  };
  result.then(close, close);
  return result;
}

/** Whether the calling code is inside `withDoubt`. */
export function isInDoubt(): boolean {
  return openAttempts > 0 && ambient.getStore()?.open === true;
}
