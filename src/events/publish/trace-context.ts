import { channel } from 'node:diagnostics_channel';

/** What subscribers of `publishing` get. A tracer fills in the last two. */
export interface PublishingMessage {
  readonly stream: string;
  readonly key: string;
  readonly type: string;
  readonly id: string;
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

/** Told of each event synchronously, in the caller's context. With no subscriber it costs nothing. */
export const publishing = channel('trysail:publishing');
