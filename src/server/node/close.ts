import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Responses that wait behind another on a pipelined connection. Node does not tell them if it closes. */
const queued = new WeakMap<Socket, Set<() => void>>();

/** Calls back once: with true when the response has been sent, or false when the client left first. */
export function onClose(
  request: IncomingMessage,
  response: ServerResponse,
  listener: (sent: boolean) => void,
): void {
  if (response.destroyed || request.socket.destroyed) return listener(false);
  if (response.socket !== null) {
    response.on('close', () => listener(wasSent(response)));
    return;
  }
  const waiting = queuedOn(request.socket);
  const closed = (): void => {
    if (waiting.delete(closed)) listener(wasSent(response));
  };
  waiting.add(closed);
  response.on('close', closed);
}

function wasSent(response: ServerResponse): boolean {
  return response.writableFinished && response.headersSent;
}

function queuedOn(socket: Socket): Set<() => void> {
  const known = queued.get(socket);
  if (known) return known;
  const waiting = new Set<() => void>();
  queued.set(socket, waiting);
  socket.once('close', () => waiting.forEach((closed) => closed()));
  return waiting;
}
