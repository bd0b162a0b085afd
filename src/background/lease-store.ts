import { hostname } from 'node:os';
import type { NextPass } from './loop.js';

/** Names this process to operators. */
export const OWNER = `${hostname()}:${process.pid}`;

/** The timings, in milliseconds, that have a dead worker's items taken over within its `lease`. */
export interface LeaseTimings {
  /** How long the database honours a lease: short enough that the next poll still falls within `lease`. */
  readonly leaseLength: number;
  readonly renewInterval: number;
  readonly pollInterval: number;
}

export function leaseTimings({
  lease,
  pollInterval,
}: {
  lease: number;
  pollInterval: number;
}): LeaseTimings {
  return {
    leaseLength: lease * 0.75,
    renewInterval: lease / 5,
    pollInterval: Math.min(pollInterval, lease / 8),
  };
}

/** One worker's right to write to one item. */
export interface Lease {
  readonly id: string;
  /** Changes with each owner. Every write names it, which fences the earlier owners out. */
  readonly token: string;
}

/** A lease that was just taken, with the size of what must be in memory to work on its item. */
export interface Claim extends Lease {
  readonly bytes: number;
}

/** What a worker has room for. */
export interface ClaimRequest {
  most: number;
  /** Items are taken in order until they reach this, so the last may be of any size, and none starves. */
  bytes: number;
  /** The ids that it is already running, which it must not take from itself after an outage. */
  held: string[];
}

/** Where a `LeasedWorker`'s items and their leases are kept. */
export interface LeaseStore<Claimed extends Claim, Item extends Claim> {
  /** Whether anything may be due, and if that is known, the milliseconds until more will be. */
  survey(): Promise<{ hasDue: boolean; nextIn?: number | undefined }>;
  /** Leases due items that have no owner, or whose owner's lease has run out. */
  claim(request: ClaimRequest): Promise<Claimed[]>;
  /** When to look again, for a store whose claim can come up short while more is due. Default: the survey says. */
  nextPass?(): NextPass;
  /** Reads what is needed to work on them. Their leases are renewed meanwhile. */
  load(claimed: Claimed[]): Promise<Item[]>;
  renew(leases: Lease[]): Promise<void>;
  /** Which of these tokens still hold their items. */
  check(leases: Lease[]): Promise<{ has(token: string): boolean }>;
  /** Ends a lease now, so that the next worker need not wait for it to run out. */
  expire(lease: Lease): Promise<void>;
}
