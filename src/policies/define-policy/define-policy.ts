import { AsyncFrame, type PolicyCall } from '../../core/async-frame.js';
import { ConfiguredPolicy, type PolicyOptions } from '../../core/configured-policy.js';
import type { CallScope, Next, Reply } from '../../core/contract.js';
import { callback } from '../../core/options.js';
import type { PolicyStats } from '../../core/policy.js';

declare const opaque: unique symbol;

/** Whatever the action returned. A policy that returns it unchanged adds nothing to the result's type. */
export interface ActionResult {
  readonly [opaque]: true;
}

/** A policy as a function. `next(call)` runs the rest of the pipeline. */
export type PolicyFunction<Returns> = (
  call: PolicyCall,
  next: (call: PolicyCall) => Promise<ActionResult>,
) => Returns | PromiseLike<Returns>;

export interface DefinedPolicyStats extends PolicyStats {
  calls: number;
}

type Parts = { options: PolicyOptions; rules: Record<never, never>; events: Record<never, never> };

/** A policy of the user's own. Made by `definePolicy`. */
export class DefinedPolicy<Adds> extends ConfiguredPolicy<Parts, Adds> {
  private calls = 0;
  private readonly handle: PolicyFunction<unknown>;

  constructor(handle: PolicyFunction<unknown>, options?: PolicyOptions) {
    super('custom', {}, options);
    this.handle = callback<PolicyFunction<unknown>>()(handle, "definePolicy's first argument");
  }

  /** @internal */
  execute(call: CallScope, next: Next, reply: Reply): void {
    this.calls++;
    new AsyncFrame(call, next, reply).start((frame) =>
      this.handle(frame, () => frame.next() as Promise<ActionResult>),
    );
  }

  stats(): DefinedPolicyStats {
    return { kind: this.kind, name: this.name, calls: this.calls };
  }
}

/**
 * Makes a policy from an async function. The call still ends on time if the function ignores an
 * abort, and any `next` that is unfinished when the function returns is aborted.
 */
export function definePolicy<Returns>(
  handle: PolicyFunction<Returns>,
  options?: PolicyOptions,
): DefinedPolicy<Exclude<Returns, ActionResult>> {
  return new DefinedPolicy(handle, options);
}
