import type { StandardSchemaV1 } from '@standard-schema/spec';
import { withDoubt } from '../../core/doubt.js';
import { TrysailError } from '../../core/errors.js';
import { describeIssues } from '../../core/schema.js';
import { show } from '../../core/show.js';
import { validate } from '../../core/validate.js';
import { type OrderedEnvelope, type PlainEnvelope } from '../envelope/format.js';
import { parseEnvelope } from '../envelope/parse.js';
import type { ReceivedEvent } from '../types.js';
import type { Context } from './context.js';
import { type Entry, wasTried } from './lane.js';
import type { Interceptor } from './types.js';

/** An event that this consumer's definition of the stream cannot read. */
export class UnreadableEvent extends TrysailError {
  override name = 'UnreadableEvent';

  constructor(message: string, code: 'UNKNOWN_EVENT_TYPE' | 'INVALID_EVENT_DATA') {
    super(message, { code, outcome: 'not-run' });
  }
}

/** Checks an event against the stream's definition, and gives it to its handler, if it has one. */
export async function handle(context: Context, entry: Entry, argument: unknown): Promise<void> {
  const { stream, handlers } = context;
  const interceptors = context.interceptors.all;
  const envelope = entry.envelope ?? (parseEnvelope(entry.text) as OrderedEnvelope | PlainEnvelope);
  entry.envelope = undefined;
  const { id, type, time, traceparent, tracestate } = envelope;
  entry.type = type;
  const handler = handlers.get(type);
  if (!handler) {
    if (Object.hasOwn(stream.types, type)) return;
    throw new UnreadableEvent(
      `The stream ${stream.name} is defined here without the type ${show(type)}. Add it to defineStream, with or without a handler.`,
      'UNKNOWN_EVENT_TYPE',
    );
  }
  const checking = validate(stream.types[type] as StandardSchemaV1, envelope.data);
  const checked = checking instanceof Promise ? await checking : checking;
  if (checked.issues) {
    throw new UnreadableEvent(
      `The data of this ${show(type)} event fails its schema: ${describeIssues(checked.issues)}.`,
      'INVALID_EVENT_DATA',
    );
  }
  const event: ReceivedEvent = {
    id,
    stream: stream.name,
    key: envelope.key ?? id,
    type,
    data: checked.value,
    sequence: envelope.kind === 'event' ? envelope.sequence : 0,
    time,
    traceparent,
    tracestate,
    source: envelope.source,
    subject: envelope.subject,
    datacontenttype: envelope.datacontenttype,
    dataschema: envelope.dataschema,
    extensions: envelope.extensions,
    attempt: entry.lane.attemptOf(entry),
  };
  const inDoubt = wasTried(entry);
  entry.lane.tried(entry.sequence);
  const run = (): unknown =>
    interceptors.length === 0
      ? handler(event, argument)
      : intercepted(interceptors, event, context.group, () => handler(event, argument));
  await (inDoubt ? withDoubt(run) : run());
}

/** Runs a handler inside the interceptors, of which the last is outermost. */
async function intercepted(
  interceptors: readonly Interceptor[],
  event: ReceivedEvent,
  group: string,
  handler: () => unknown,
): Promise<unknown> {
  const intercept = interceptors.at(-1);
  if (!intercept) return handler();
  let running: Promise<unknown> | undefined;
  const run = (): Promise<unknown> => {
    running ??= intercepted(interceptors.slice(0, -1), event, group, handler);
    // The hook may be busy with something else when it fails, which must not end the process.
    running.catch(() => {});
    return running;
  };
  await intercept(event, run, group);
  // A hook that drops the call, or swallows its error, must not make the event pass for handled.
  return run();
}
