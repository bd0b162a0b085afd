import type { Outcome } from './errors.js';
import type { Run } from './run.js';
import type { Scope } from './scope.js';

/** A call as one policy sees it: the state of the whole run, and the scope that can abort this part. */
export type CallScope = Scope<Run>;

/**
 * Where the end of a call is reported: exactly once, and without throwing. Whatever waits must
 * watch its scope and fail promptly when it is aborted, so a timeout only has to abort.
 */
export interface Reply {
  succeed(value: unknown): void;
  /** `outcome` is that of the last attempt alone. Doubt from earlier ones is in `run.doubt`. */
  fail(error: unknown, outcome: Outcome): void;
  /** Replying is not finishing: this reports, before the reply, work that runs on. It never rejects. */
  linger(work: Promise<void>): void;
}

/** What every policy does. It is never given a call that is already aborted. */
export interface Layer {
  execute(call: CallScope, next: Next, reply: Reply): void;
}

/**
 * The rest of the pipeline. The hottest policies skip `proceed` and call `layer.execute` themselves,
 * when nothing can have aborted the call since they got it: a call site of their own can be inlined.
 */
export class Next {
  readonly rest: Next;

  constructor(
    readonly layer: Layer,
    rest?: Next,
  ) {
    this.rest = rest ?? this;
  }

  proceed(call: CallScope, reply: Reply): void {
    if (call.cause === undefined) this.layer.execute(call, this.rest, reply);
    else reply.fail(call.reason, 'not-run');
  }
}

/** Joins layers, outermost first, in front of `last`. */
export function chain(layers: readonly Layer[], last: Next): Next {
  return layers.reduceRight((next, layer) => new Next(layer, next), last);
}

/** Passes a store's answer on, unless the call is aborted first: then it fails at once, as not run. */
export function awaitAnswer<Answer>(
  call: CallScope,
  reply: Reply,
  answer: Promise<Answer>,
  use: (answer: Answer) => void,
): void {
  const watcher = { aborted: (reason: unknown) => reply.fail(reason, 'not-run') };
  call.watch(watcher);
  void answer.then((value) => {
    call.unwatch(watcher);
    if (call.cause === undefined) use(value);
  });
}
