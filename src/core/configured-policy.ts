import { type Emits, Emitter } from './emitter.js';
import type { Environment } from './environment.js';
import { type EnvironmentOptions, environmentRules } from './environment.js';
import { UsageError } from './errors.js';
import { optional, type Rules, readOptions, type Settings, text } from './options.js';
import { Policy } from './policy.js';

/** The options that every policy takes. */
export interface PolicyOptions extends EnvironmentOptions {
  /** Names the policy in errors, events and metrics. Default: its kind. */
  name?: string | undefined;
}

/** What `configure` takes: any of a policy's own options. */
export type Changes<Options> = Partial<Omit<Options, keyof PolicyOptions | 'store'>>;

/** The rules for `PolicyOptions`. */
export const policyRules = { name: optional(text), ...environmentRules };

const FIXED = [...Object.keys(policyRules), 'store'];

/** The types that set one kind of policy apart. */
export interface PolicyParts {
  options: PolicyOptions;
  rules: Rules;
  events: object;
}

/** A policy with checked options that can change live, and with typed events. */
export abstract class ConfiguredPolicy<Parts extends PolicyParts, Adds = never, Accepts = unknown>
  extends Policy<Adds, Accepts>
  implements Emits<Parts['events']>
{
  /** Exists only for the type checker, to infer a pipeline's events from. */
  declare readonly '~events': Parts['events'];
  readonly name: string;
  /** @internal */
  readonly environment: Environment;
  /** @internal For the policy's frames: the options in force. */
  settings: Settings<Parts['rules']>;
  /** @internal For the policy's frames. Users call `on`. */
  readonly events: Emitter<Parts['events']>;
  /** @internal Its own options that `configure` refuses. */
  protected readonly fixed: readonly string[] = [];
  private given: object;

  constructor(
    readonly kind: string,
    private readonly rules: Parts['rules'],
    options: Parts['options'] | undefined,
  ) {
    super();
    // `gather` makes a policy on every call, and spreading these would be a third of its cost.
    const settings = readOptions(kind, options, Object.assign({}, rules, policyRules));
    const { name, clock, logger } = settings as Settings<typeof policyRules>;
    this.name = name ?? kind;
    this.environment = { clock, logger };
    this.settings = settings;
    this.events = new Emitter(logger);
    this.given = { ...options };
  }

  on<Name extends keyof Parts['events']>(
    name: Name,
    listener: (event: Parts['events'][Name]) => unknown,
  ): () => void {
    return this.events.on(name, listener);
  }

  /** Changes options live, keeping the policy's state. A bad change throws and changes nothing. */
  configure(changes: Changes<Parts['options']>): void {
    this.planChange(changes)();
  }

  /** @internal For pipelines: checks a change now, and returns the function that makes it. */
  planChange(changes: object): () => void {
    const fixed = [...FIXED, ...this.fixed].find((name) => name in Object(changes));
    if (fixed) throw new UsageError(`${this.kind}: ${fixed} cannot be changed once it is made.`);
    const given = merge(this.given, changes);
    const settings = readOptions(this.kind, given, { ...this.rules, ...policyRules });
    this.check(settings);
    return () => {
      this.given = given;
      this.settings = settings;
      this.reconfigured();
    };
  }

  /** @internal Throws if the options do not fit together. */
  protected check(_settings: Settings<Parts['rules']>): void {}

  /** @internal Brings the policy's state into line with new settings. */
  protected reconfigured(): void {}
}

/** Changing `backoff.max` keeps `backoff.initial`. */
function merge(given: object, changes: object): object {
  const merged: Record<string, unknown> = { ...given };
  for (const [name, value] of Object.entries(changes)) {
    const before = merged[name];
    merged[name] = isPlain(before) && isPlain(value) ? { ...before, ...value } : value;
  }
  return merged;
}

function isPlain(value: unknown): value is object {
  return (value as object | undefined)?.constructor === Object;
}
