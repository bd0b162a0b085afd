import type { Attributes } from '@opentelemetry/api';
import type { CallScope, Layer, Next, Reply } from '../../core/contract.js';
import type { Outcome } from '../../core/errors.js';
import { awaitsVerdict, verifyThen } from '../../core/verify.js';
import { otel } from '../api.js';
import type { Telemetry, Traced } from '../telemetry.js';

/** Times each call made on a policy, and runs it in a span. */
export class CallObserver implements Layer {
  readonly succeeded: Attributes;
  readonly degraded: Attributes;

  constructor(
    readonly telemetry: Telemetry,
    private readonly name: string,
    readonly attributes: Attributes,
  ) {
    this.succeeded = { ...attributes, 'trysail.outcome': 'ok' };
    this.degraded = { ...attributes, 'trysail.outcome': 'degraded' };
  }

  execute(call: CallScope, next: Next, reply: Reply): void {
    const { context, SpanKind } = otel();
    const { telemetry, name, attributes } = this;
    const traced = telemetry.start(name, SpanKind.INTERNAL, attributes, context.active());
    const frame = new CallFrame(this, traced, call, reply);
    if (traced.span) context.with(traced.context, () => next.proceed(call, frame));
    else next.proceed(call, frame);
  }
}

class CallFrame implements Reply {
  private readonly started: number;

  constructor(
    private readonly observer: CallObserver,
    private readonly traced: Traced,
    private readonly call: CallScope,
    private readonly reply: Reply,
  ) {
    this.started = call.run.environment.clock.now();
  }

  succeed(value: unknown): void {
    const { observer } = this;
    this.end(this.call.run.degraded ? observer.degraded : observer.succeeded);
    this.reply.succeed(value);
  }

  fail(error: unknown, last: Outcome): void {
    const { call, observer } = this;
    // Asked further out, `verify` could turn into a success what was recorded here as a failure.
    if (awaitsVerdict(call)) return verifyThen(call, this, error, last);
    this.end({
      ...observer.attributes,
      'trysail.outcome': call.run.outcomeAfter(last),
      'error.type': observer.telemetry.labels.errorType(error),
    });
    this.reply.fail(error, last);
  }

  linger(work: Promise<void>): void {
    this.reply.linger(work);
  }

  private end(result: Attributes): void {
    const { telemetry } = this.observer;
    const { environment, attempts } = this.call.run;
    const elapsed = environment.clock.now() - this.started;
    telemetry.meters.record('trysail.call.duration', elapsed, result);
    this.traced.span?.setAttribute('trysail.attempts', attempts);
    telemetry.end(this.traced, result);
  }
}
