import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';

/**
 * amqplib makes a system call for each message and each ack, which takes most of its time. This has the
 * socket that `connect` opens send each tick's writes together. One that Node does not announce is left alone.
 */
export function gatheringWrites<Opening>(connect: () => Opening): Opening {
  subscribe('net.client.socket', gatherOnceConnected);
  try {
    return connect();
  } finally {
    unsubscribe('net.client.socket', gatherOnceConnected);
  }
}

/** Connecting puts a socket's own `write` back. */
function gatherOnceConnected(announcement: unknown): void {
  const { socket } = announcement as { socket: Socket };
  const write = socket.write.bind(socket);
  socket.once('connect', () => {
    socket.write = (...parts: unknown[]) => {
      if (socket.writableCorked === 0) {
        socket.cork();
        process.nextTick(() => socket.uncork());
      }
      return write(...(parts as Parameters<typeof write>));
    };
  });
}
