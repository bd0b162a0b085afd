import type { Duration } from '../../core/duration.js';
import type { Environment } from '../../core/environment.js';
import {
  integer,
  optional,
  positiveDuration,
  type Settings,
  shaped,
  withDefault,
} from '../../core/options.js';
import { type StoreFailureOptions, StoreGate, storeFailureRules } from '../../core/shared-store.js';
import { LocalUsage } from './local-usage.js';
import { type Permit, permitRule, type Rate, type RateLimitStore } from './store.js';

/** What the `rateLimit` policy and the `rateLimit` middleware both take. */
export interface PermitOptions extends StoreFailureOptions {
  /** The most calls for each partition in any rolling window. */
  limit: number;
  /** The length of that window. */
  per: Duration;
  /** Shares the limit among instances that use the same `name`. Default: this process's memory. */
  store?: RateLimitStore | undefined;
  /** How many partitions are tracked one by one in memory. Fixed once made. Default: 100,000. */
  maxPartitions?: number | undefined;
}

export const permitRules = {
  limit: integer(1),
  per: positiveDuration,
  store: optional(
    shaped<RateLimitStore>('a shared store, such as redisStore(client)', 'takePermit'),
  ),
  maxPartitions: withDefault(integer(1), 100_000),
  ...storeFailureRules,
};

/** Hands out permits, from a shared store if there is one and otherwise from memory. */
export class Permits {
  readonly gate: StoreGate;
  private readonly local: LocalUsage;
  private readonly nameInStore: string;

  constructor(
    name: string,
    private readonly environment: Environment,
    public settings: Settings<typeof permitRules>,
    storeFailed: (error: unknown) => void,
  ) {
    this.gate = new StoreGate(name, environment, storeFailed);
    this.local = new LocalUsage(settings.maxPartitions);
    // Limits that were given no name stay apart in a store unless they are the same limit.
    this.nameInStore = name === 'rateLimit' ? `${settings.limit}-per-${settings.per}` : name;
  }

  /** How many logs are held in memory. */
  get partitions(): number {
    return this.local.size;
  }

  /** Gives `undefined` if the store failed and `onStoreFailure` is `'reject'`. It never rejects. */
  take(partition: string, rate: Rate = this.settings): Permit | Promise<Permit | undefined> {
    const { store } = this.settings;
    return store ? this.takeShared(store, partition, rate) : this.takeLocal(partition, rate);
  }

  private takeShared(
    store: RateLimitStore,
    partition: string,
    rate: Rate,
  ): Promise<Permit | undefined> {
    const { settings } = this;
    return this.gate
      .ask(
        settings.storeTimeout,
        () => store.takePermit(this.nameInStore, partition, rate),
        permitRule,
      )
      .then((permit) => {
        if (settings.onStoreFailure === 'reject') return permit;
        if (permit === undefined) return this.takeLocal(partition, rate);
        // Counted here too, so that losing the store does not hand out a fresh allowance.
        if (permit.allowed) this.takeLocal(partition, rate);
        return permit;
      });
  }

  /** Whether a permit taken here still counts against the limit. */
  inUse(): boolean {
    return this.environment.clock.now() - this.local.lastAllowedAt < this.settings.per;
  }

  private takeLocal(partition: string, rate: Rate): Permit {
    return this.local.take(partition, rate, this.environment.clock.now());
  }
}
