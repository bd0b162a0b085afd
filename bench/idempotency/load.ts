import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { padding, SCALE } from '../size.js';

const CONNECTIONS = 50 * SCALE;
const BODY = JSON.stringify({
  from: 'alice',
  to: 'bob',
  amount: 10,
  currency: 'EUR',
  note: 'Rent for March',
  ...padding(700),
});
const HEAD = `POST /transfers HTTP/1.1\r\nhost: bank\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(BODY)}\r\n`;

/** A contender's server, with connections open to it. */
export interface Contender {
  /** Sends requests with new keys. Returns the server's CPU time for each, and how many it served a second. */
  round(requests: number): Promise<{ micros: number; rate: number }>;
  /** Whether a repeated key is answered without running again. */
  replays(): Promise<boolean>;
  stop(): void;
}

/** Sends one request after another over a bare socket, which is cheap enough to keep the server busy. */
function keepSending(socket: Socket, nextKey: () => string | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    let received = '';
    const send = (): void => {
      const key = nextKey();
      received = '';
      if (key !== undefined)
        return void socket.write(
          `${HEAD}x-caller: user-${key.slice(0, 2)}\r\nidempotency-key: ${key}\r\n\r\n${BODY}`,
        );
      socket.off('data', read).off('error', reject);
      resolve();
    };
    const read = (text: string): void => {
      received += text;
      if (!received.startsWith('HTTP/1.1 201'))
        reject(new Error(`The server answered: ${received}`));
      else if (/"amount":10}(\r\n0\r\n\r\n)?$/.test(received)) send();
    };
    socket.on('data', read).on('error', reject);
    send();
  });
}

export async function startContender(args: string[]): Promise<Contender> {
  const child = fork(new URL('server.js', import.meta.url), args);
  const [port] = await once(child, 'message');
  const sockets = Array.from({ length: CONNECTIONS }, () =>
    connect(port, '127.0.0.1').setNoDelay().setEncoding('latin1'),
  );
  const usage = async (): Promise<{ micros: number; runs: number }> => {
    child.send('usage');
    return (await once(child, 'message'))[0];
  };

  return {
    async round(requests) {
      const before = await usage();
      const began = performance.now();
      let left = requests;
      // A client that sleeps must be woken by the server's write, at a cost that dwarfs what is measured.
      const stayAwake = (): unknown => left > 0 && setImmediate(stayAwake);
      stayAwake();
      await Promise.all(
        sockets.map((socket) => keepSending(socket, () => (left-- > 0 ? randomUUID() : undefined))),
      ).finally(() => (left = 0));
      const rate = (requests * 1000) / (performance.now() - began);
      const after = await usage();
      if (after.runs - before.runs !== requests)
        throw new Error('Not every request ran exactly once.');
      return { micros: (after.micros - before.micros) / requests, rate };
    },
    async replays() {
      const before = await usage();
      const twice = Array<string>(2).fill(randomUUID());
      await keepSending(sockets[0] as Socket, () => twice.pop());
      return (await usage()).runs - before.runs === 1;
    },
    stop() {
      for (const socket of sockets) socket.destroy();
      child.kill();
    },
  };
}
