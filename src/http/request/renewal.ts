import { AsyncLocalStorage } from 'node:async_hooks';

/** One run of a hook that fetches credentials. */
interface Renewal {
  /** The things whose calls are waiting for it. Emptied when it ends. */
  awaitedBy: readonly object[];
}

const ambient = new AsyncLocalStorage<Renewal>();
let running = 0;

/** Runs a renewal of credentials, so that a call which it makes can tell, and not wait for itself. */
export async function asRenewal<Result>(
  awaitedBy: object[],
  renew: () => Result,
): Promise<Awaited<Result>> {
  const renewal = { awaitedBy: [...awaitedBy, ...(ambient.getStore()?.awaitedBy ?? [])] };
  running++;
  try {
    return await ambient.run(renewal, async (): Promise<Awaited<Result>> => await renew());
  } finally {
    renewal.awaitedBy = [];
    // While the storage is on, it slows every promise in the process.
    if (--running === 0) ambient.disable();
  }
}

/** Whether the calling code is part of a renewal that this thing's calls are waiting for. */
export function isRenewingFor(thing: object): boolean {
  return running > 0 && ambient.getStore()?.awaitedBy.includes(thing) === true;
}
