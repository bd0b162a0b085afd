import { systemClock } from '../../core/clock.js';
import { ConfiguredPolicy, type PolicyOptions, policyRules } from '../../core/configured-policy.js';
import { type CallScope, chain, type Layer, type Next, type Reply } from '../../core/contract.js';
import type { Emits } from '../../core/emitter.js';
import type { Environment } from '../../core/environment.js';
import { UsageError } from '../../core/errors.js';
import { consoleLogger } from '../../core/logger.js';
import { readOptions } from '../../core/options.js';
import { type AnyPolicy, Policy, type PolicyStats } from '../../core/policy.js';
import { show } from '../../core/show.js';

type Types<Member> = Member extends AnyPolicy ? NonNullable<Member['~types']> : never;
/** Everything that these policies can return in place of the action's result. */
export type AddsOf<Member> = Types<Member>['adds'];
/** What all of these policies accept from the action. */
export type AcceptsOf<Member> = Types<Member>['accepts'] extends (value: infer Accepts) => void
  ? Accepts
  : unknown;

type EventsOf<Member> = Member extends { '~events': infer Events }
  ? Events
  : Member extends { policies: readonly (infer Inner)[] }
    ? EventsOf<Inner>
    : never;
type NamesIn<Events> = Events extends unknown ? keyof Events : never;
type PayloadIn<Events, Name> = Events extends unknown ? Events[Name & keyof Events] : never;
/** The events of all of these policies. */
export type PipelineEvents<Member> = {
  [Name in NamesIn<EventsOf<Member>>]: PayloadIn<EventsOf<Member>, Name>;
};

export interface PipelineStats extends PolicyStats {
  /** The stats of each member, outermost first. */
  policies: PolicyStats[];
}

/** Policies joined into one. Made by `pipeline`. */
export class Pipeline<Members extends readonly AnyPolicy[] = readonly AnyPolicy[]> extends Policy<
  AddsOf<Members[number]>,
  AcceptsOf<Members[number]>
> {
  readonly kind: string = 'pipeline';
  readonly name: string;
  /** @internal */
  readonly environment: Environment;

  constructor(
    /** The members, outermost first. */
    readonly policies: Members,
    options: PolicyOptions = {},
  ) {
    super();
    const stranger = policies.findIndex((member) => !(member instanceof Policy));
    if (stranger >= 0) {
      throw new UsageError(
        `pipeline takes policies, but number ${stranger + 1} is ${show(policies[stranger])}.`,
      );
    }
    const members = policies.map((member) => member.environment);
    const { name, clock, logger } = readOptions('pipeline', options, policyRules);
    this.name = name ?? 'pipeline';
    // `verify` and hooks use the pipeline's clock and logger, so it adopts any that a member was given.
    this.environment = {
      clock:
        options.clock ?? members.find((member) => member.clock !== systemClock)?.clock ?? clock,
      logger: options.logger
        ? logger
        : (members.find((member) => member.logger !== consoleLogger)?.logger ?? logger),
    };
  }

  /** Listens to every member. An event's `policy` says which one sent it. */
  on<Name extends keyof PipelineEvents<Members[number]>>(
    name: Name,
    listener: (event: PipelineEvents<Members[number]>[Name]) => unknown,
  ): () => void {
    type Source = Partial<Emits<PipelineEvents<Members[number]>>>;
    const stops = [...new Set(this.layers())].map((member) =>
      (member as Source).on?.(name, listener),
    );
    return () => stops.forEach((stop) => stop?.());
  }

  stats(): PipelineStats {
    return {
      kind: this.kind,
      name: this.name,
      policies: this.policies.map((member) => member.stats()),
    };
  }

  /** Changes members by name, all or none: `configure({ retry: { attempts: 5 } })`. */
  configure(changes: object): void {
    const plans = Object.entries(changes).map(([name, change]) =>
      this.member(name).planChange(change),
    );
    for (const apply of plans) apply();
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    chain(this.layers(), next).proceed(call, reply);
  }

  /** @internal */
  override layers(): readonly Layer[] {
    return this.policies.flatMap((member) => member.layers());
  }

  /** @internal */
  override holdsState(): boolean {
    return this.policies.some((member) => member.holdsState());
  }

  private member(name: string): { planChange(changes: object): () => void } {
    const members = this.layers().filter((layer) => layer instanceof ConfiguredPolicy);
    const [found, second] = new Set(members.filter((member) => member.name === name));
    if (found && !second) return found;
    const names = members.map((member) => member.name).join(', ');
    const problem = found ? 'several members' : 'no member';
    throw new UsageError(
      `"${this.name}" has ${problem} named ${show(name)}. Its members are: ${names}.`,
    );
  }
}

/** Joins policies into one, outermost first. Options, such as a `name`, may go before them. */
export function pipeline<Members extends AnyPolicy[]>(...policies: Members): Pipeline<Members>;
export function pipeline<Members extends AnyPolicy[]>(
  options: PolicyOptions,
  ...policies: Members
): Pipeline<Members>;
export function pipeline(...parts: unknown[]): unknown {
  const [first, ...rest] = parts;
  const hasOptions = (first as object | undefined)?.constructor === Object;
  return hasOptions
    ? new Pipeline(rest as AnyPolicy[], first as PolicyOptions)
    : new Pipeline(parts as AnyPolicy[]);
}
