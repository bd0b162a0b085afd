import { Ambient } from '../../core/ambient.js';

/** For each run of a hook that fetches credentials, the things whose calls are waiting for it. */
const renewals = new Ambient<readonly object[]>();

/** Runs a renewal of credentials, so that a call which it makes can tell, and not wait for itself. */
export function asRenewal<Result>(
  awaitedBy: object[],
  renew: () => Result,
): Promise<Awaited<Result>> {
  return renewals.run(awaitedBy, renew);
}

/** Whether the calling code is part of a renewal that this thing's calls are waiting for. */
export function isRenewingFor(thing: object): boolean {
  return renewals.find((awaitedBy) => awaitedBy.includes(thing)) !== undefined;
}
