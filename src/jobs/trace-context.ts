import { channel } from 'node:diagnostics_channel';

/** What subscribers of `adding` get. A tracer fills in the last two. */
export interface AddingMessage {
  /** The job's name. */
  readonly job: string;
  readonly id: string;
  readonly key: string | undefined;
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

/** Told of each job synchronously, in the caller's context. With no subscriber it costs nothing. */
export const adding = channel('trysail:adding');
