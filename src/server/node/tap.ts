import type { ServerResponse } from 'node:http';
import type { WriteArguments } from './held-body.js';

const TAP = Symbol('trysail.tap');

type Tapped = ServerResponse & { [TAP]: Tap };

/** The methods of a response that a tap stands in for. */
export type Methods = Record<
  'writeHead' | 'write' | 'end' | 'setHeader',
  (this: ServerResponse, ...given: unknown[]) => unknown
>;

/** Receives what the application writes to a response. */
export interface Tap {
  readonly isHolding: boolean;
  /** Whether the application has called `end`. */
  readonly ended: boolean;
  /** Set by `raise`: the methods to which the tap's first place passes writes straight on. */
  below: Methods | undefined;
  writeHead(status: number, reason: unknown, headers: unknown): void;
  write(given: WriteArguments): boolean;
  end(given: WriteArguments): void;
}

/** Sends a response's writes to `receiver`, and returns the methods that were there before. */
export function tap(response: ServerResponse, receiver: Tap): Methods {
  const methods = response as unknown as Methods;
  const { writeHead, write, end, setHeader } = methods;
  (response as Tapped)[TAP] = receiver;
  // Shared functions that find their tap through `this` save three closures a request.
  methods.writeHead = tappedWriteHead;
  methods.write = tappedWrite;
  methods.end = tappedEnd;
  return { writeHead, write, end, setHeader };
}

/**
 * Moves a tap above middleware that has wrapped the response since, as `compression` does, and returns
 * the methods that are now under it. A replay passes through that middleware, so it must not be kept
 * as that middleware left it.
 */
export function raise(response: ServerResponse, receiver: Tap, inner: Methods): Methods {
  const methods = response as unknown as Methods;
  const { writeHead, write, end, setHeader } = methods;
  if (writeHead === tappedWriteHead && write === tappedWrite && end === tappedEnd) return inner;
  receiver.below = inner;
  methods.writeHead = (status, reason, headers) => {
    receiver.writeHead(status as number, reason, headers);
    return response;
  };
  methods.write = (...given) => receiver.write(given as WriteArguments);
  methods.end = (...given) => {
    receiver.end(given as WriteArguments);
    return response;
  };
  return { writeHead, write, end, setHeader };
}

export function tapOf(response: ServerResponse): Tap | undefined {
  return (response as Partial<Tapped>)[TAP];
}

/** Makes a held response look sent, or frameworks would send another, and keeps its headers as they are. */
export function disguise(response: ServerResponse): void {
  Object.defineProperty(response, 'headersSent', HEADERS_SENT);
  Object.defineProperty(response, 'writableEnded', WRITABLE_ENDED);
  (response as unknown as Methods).setHeader = ignored;
}

/** Lets a disguised response's headers be set again. */
export function unmute(response: ServerResponse, inner: Methods): void {
  (response as unknown as Methods).setHeader = inner.setHeader;
}

const HEADERS_SENT: PropertyDescriptor = {
  configurable: true,
  get(this: Tapped) {
    return this[TAP].isHolding || Reflect.get(Object.getPrototypeOf(this), 'headersSent', this);
  },
};

const WRITABLE_ENDED: PropertyDescriptor = {
  configurable: true,
  get(this: Tapped) {
    const receiver = this[TAP];
    if (receiver.isHolding) return receiver.ended;
    return Reflect.get(Object.getPrototypeOf(this), 'writableEnded', this);
  },
};

function ignored(this: ServerResponse): ServerResponse {
  return this;
}

function tappedWriteHead(
  this: ServerResponse,
  status: unknown,
  reason: unknown,
  headers: unknown,
): unknown {
  const receiver = (this as Tapped)[TAP];
  if (receiver.below) receiver.below.writeHead.call(this, status, reason, headers);
  else receiver.writeHead(status as number, reason, headers);
  return this;
}

function tappedWrite(this: ServerResponse, ...given: unknown[]): boolean {
  const receiver = (this as Tapped)[TAP];
  if (receiver.below) return receiver.below.write.apply(this, given) as boolean;
  return receiver.write(given as WriteArguments);
}

function tappedEnd(this: ServerResponse, ...given: unknown[]): unknown {
  const receiver = (this as Tapped)[TAP];
  if (receiver.below) receiver.below.end.apply(this, given);
  else receiver.end(given as WriteArguments);
  return this;
}
