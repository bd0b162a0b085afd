import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import { type CallScope, chain, type Next, type Reply } from '../../core/contract.js';
import { RejectedError, stackless, UsageError } from '../../core/errors.js';
import { ask } from '../../core/guard.js';
import { type Linked, LinkedList } from '../../core/linked-list.js';
import { integer, rule, syncCallback, withDefault } from '../../core/options.js';
import { type AnyPolicy, Policy, type PolicyStats } from '../../core/policy.js';
import { isInstance } from '../../core/thrown.js';
import type { AcceptsOf, AddsOf } from '../pipeline/pipeline.js';

export interface PartitionedOptions extends PolicyOptions {
  /** How many partitions are kept. Past it, an idle one makes room, or the call is rejected. Default: 1,000. */
  maxPartitions?: number;
}

export interface PartitionedEvents<Member> {
  created: { policy: string; partition: string; member: Member };
  evicted: { policy: string; partition: string; member: Member };
  rejected: { policy: string; partition: string };
}

export interface PartitionedStats extends PolicyStats {
  partitions: number;
  evicted: number;
  rejected: number;
}

interface Entry<Member> extends Linked<Entry<Member>> {
  readonly partition: string;
  readonly member: Member;
  inUse: number;
}

const rules = { maxPartitions: withDefault(integer(1), 1000) };
type Parts<Member> = {
  options: PartitionedOptions;
  rules: typeof rules;
  events: PartitionedEvents<Member>;
};

const policyRule = rule<AnyPolicy>('a policy', (value) => value instanceof Policy);

/** How many of the longest idle partitions are considered for eviction, which bounds a call's cost. */
const CANDIDATES = 32;

/** One policy for each partition. Made by `partitioned`. */
export class Partitioned<Member extends AnyPolicy> extends ConfiguredPolicy<
  Parts<Member>,
  AddsOf<Member>,
  AcceptsOf<Member>
> {
  private readonly entries = new Map<string, Entry<Member>>();
  private readonly idle = new LinkedList<Entry<Member>>();
  private readonly make: (partition: string) => Member;
  private evicted = 0;
  private rejected = 0;

  constructor(make: (partition: string) => Member, options?: PartitionedOptions) {
    super('partitioned', rules, options);
    this.make = syncCallback<typeof make>()(make, "partitioned's first argument");
  }

  /** The policy that a partition has now, if any. */
  get(partition: string): Member | undefined {
    return this.entries.get(partition)?.member;
  }

  /** Each partition that there is now, with its policy. */
  members(): [partition: string, member: Member][] {
    return [...this.entries].map(([partition, { member }]) => [partition, member]);
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    const partition = call.run.options.partition ?? '';
    let entry: Entry<Member>;
    try {
      entry = this.entries.get(partition) ?? this.create(partition);
    } catch (error) {
      return reply.fail(error, isInstance(error, UsageError) ? 'refused' : 'not-run');
    }
    if (entry.inUse++ === 0) this.idle.remove(entry);
    const leave = (): void => {
      if (--entry.inUse === 0) this.idle.push(entry);
    };
    chain(entry.member.layers(), next).proceed(call, {
      succeed(value) {
        leave();
        reply.succeed(value);
      },
      fail(error, outcome) {
        leave();
        reply.fail(error, outcome);
      },
      linger: (work) => reply.linger(work),
    });
  }

  stats(): PartitionedStats {
    const { kind, name, evicted, rejected } = this;
    return { kind, name, partitions: this.entries.size, evicted, rejected };
  }

  /** @internal */
  override holdsState(): boolean {
    return [...this.entries.values()].some(({ member }) => member.holdsState());
  }

  private create(partition: string): Entry<Member> {
    const { name: policy } = this;
    while (this.entries.size >= this.settings.maxPartitions) {
      if (this.evictOne()) continue;
      this.rejected++;
      this.events.emit('rejected', { policy, partition });
      const message = `"${policy}" has ${this.entries.size} partitions in use, so the call was not made. Raise maxPartitions.`;
      throw stackless(RejectedError, message, {
        code: 'TOO_MANY_PARTITIONS',
        outcome: 'not-run',
        policy,
      });
    }
    const member = ask("partitioned's function", () => this.make(partition), policyRule) as Member;
    const entry: Entry<Member> = {
      partition,
      member,
      inUse: 0,
      previous: undefined,
      following: undefined,
    };
    this.entries.set(partition, entry);
    this.events.emit('created', { policy, partition, member });
    return entry;
  }

  /** Evicts only a policy that a fresh one could replace unnoticed: no open breaker, no used allowance. */
  private evictOne(): boolean {
    for (let tries = Math.min(CANDIDATES, this.idle.size); tries > 0 && this.idle.first; tries--) {
      const entry = this.idle.first;
      const { partition, member } = entry;
      this.idle.remove(entry);
      if (member.holdsState()) {
        this.idle.push(entry);
        continue;
      }
      this.entries.delete(partition);
      this.evicted++;
      this.events.emit('evicted', { policy: this.name, partition, member });
      return true;
    }
    return false;
  }
}

/** Gives each `partition` a policy of its own, such as a breaker for each provider. */
export function partitioned<Member extends AnyPolicy>(
  make: (partition: string) => Member,
  options?: PartitionedOptions,
): Partitioned<Member> {
  return new Partitioned(make, options);
}
