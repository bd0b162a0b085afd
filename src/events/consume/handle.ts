import type { StandardSchemaV1 } from '@standard-schema/spec';
import { TrysailError } from '../../core/errors.js';
import { describeIssues } from '../../core/schema.js';
import { show } from '../../core/show.js';
import { type OrderedEnvelope, type PlainEnvelope } from '../envelope/format.js';
import { parseEnvelope } from '../envelope/parse.js';
import type { ReceivedEvent } from '../types.js';
import type { Context } from './context.js';
import type { Entry } from './lane.js';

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
  const checking = (stream.types[type] as StandardSchemaV1)['~standard'].validate(envelope.data);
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
    attempt: entry.lane.attemptOf(entry),
  };
  if (interceptors.length === 0) {
    await handler(event, argument);
    return;
  }

  const through = async (index: number): Promise<unknown> => {
    const intercept = interceptors[index];
    if (!intercept) return handler(event, argument);
    let running: Promise<unknown> | undefined;
    const run = (): Promise<unknown> => (running ??= through(index - 1));
    await intercept(event, run, context.group);
    // A hook that drops the call, or swallows its error, must not make the event pass for handled.
    return run();
  };
  await through(interceptors.length - 1);
}
