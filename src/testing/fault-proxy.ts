import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { type Duration, parseDuration } from '../core/duration.js';
import {
  duration,
  flag,
  integer,
  optional,
  readOptions,
  rule,
  type Settings,
  withDefault,
} from '../core/options.js';
import { FaultLink, resetSocket } from './fault-link.js';

/** Options of `startFaultProxy`. */
export interface FaultProxyOptions {
  /** The server's URL with its port, in any scheme: `http://`, `postgres://`, `redis://`, `nats://`. */
  target: string;
}

/** Which reply to lose, and how. */
export interface LostReplyOptions {
  /** Text or a pattern in the request, such as `'COMMIT'`. Default: the next request of any kind. */
  to?: string | RegExp;
  /** How many replies to lose. Default: 1. */
  times?: number;
  /** Leaves the client waiting for ever, where it would get a reset. Default: false. */
  hang?: boolean;
  /** Fails the client at once, and only gives the server the request this much later. Default: no. */
  deliverAfter?: Duration;
}

/** A TCP proxy on loopback whose faults can be switched while connections are open. */
export interface FaultProxy {
  /** The target's URL, with the proxy's address in place of the server's. */
  readonly url: string;
  readonly port: number;
  /** Holds back everything that the server sends by this long. */
  delay(by: Duration): void;
  /** Resets every open connection, and each new one until `heal()`. */
  reset(): void;
  /** Resets every open connection, once. */
  cut(): void;
  /** Accepts connections but carries nothing, not even a close. What was sent arrives on `heal()`. */
  blackHole(): void;
  /** Lets a request reach the server, drops the reply, and resets the client's connection. */
  loseReply(options?: LostReplyOptions): void;
  /** Ends every fault. */
  heal(): void;
  /** Connections accepted so far, those still open, and replies lost. */
  stats(): { accepted: number; open: number; repliesLost: number };
  stop(): Promise<void>;
}

const lossRules = {
  to: optional(
    rule<string | RegExp>(
      'text or a RegExp',
      (to) => typeof to === 'string' || to instanceof RegExp,
    ),
  ),
  times: withDefault(integer(1), 1),
  hang: withDefault(flag, false),
  deliverAfter: optional(duration),
};
type Loss = Settings<typeof lossRules>;

const targetRule = rule<string>(
  "a URL with a port, such as 'postgres://127.0.0.1:5432/app'",
  (value) => typeof value === 'string' && URL.canParse(value) && new URL(value).port !== '',
);

/** How much of a request is remembered, so that text split across packets is still found. */
const LOOK_BACK = 1024;

/** Starts a proxy in front of a TCP server. It carries everything faithfully until told otherwise. */
export async function startFaultProxy(options: FaultProxyOptions): Promise<FaultProxy> {
  const target = new URL(readOptions('startFaultProxy', options, { target: targetRule }).target);
  const address = { host: target.hostname.replace(/^\[|\]$/g, ''), port: Number(target.port) };
  const connections = new Map<Socket, FaultLink>();
  const counts = { accepted: 0, open: 0, repliesLost: 0 };
  let losses: { loss: Loss; left: number }[] = [];
  let mode: 'carry' | 'reset' | 'black-hole' = 'carry';
  let delay = 0;

  function takeLoss(request: string): Loss | undefined {
    const planned = losses.find(
      ({ loss: { to = '' }, left }) =>
        left > 0 && (typeof to === 'string' ? request.includes(to) : request.search(to) >= 0),
    );
    if (planned) planned.left--;
    return planned?.loss;
  }

  function link(from: Socket, to: Socket): FaultLink {
    const carrier = new FaultLink(from, to, () => mode === 'black-hole');
    connections.set(from, carrier);
    // An error is passed on to the other side when the socket closes.
    from.on('error', () => {});
    from.on('close', () => to.destroyed && [from, to].forEach((end) => connections.delete(end)));
    return carrier;
  }

  function carry(client: Socket): void {
    const server = connect({ ...address, allowHalfOpen: true, noDelay: true });
    const requests = link(client, server);
    const replies = link(server, client);
    let unanswered = '';
    let loss: Loss | undefined;
    let lost = false;
    const lose = (): void => {
      if (lost) return;
      lost = true;
      counts.repliesLost++;
      if (!loss?.hang) resetSocket(client);
    };

    client.on('data', (chunk: Buffer) => {
      if (lost) return;
      if (!loss && losses.length > 0) {
        unanswered = unanswered.slice(-LOOK_BACK) + chunk.toString();
        loss = takeLoss(unanswered);
      }
      requests.send(chunk, loss?.deliverAfter);
      if (loss?.deliverAfter !== undefined) lose();
    });
    server.on('data', (chunk: Buffer) => {
      unanswered = '';
      if (loss) lose();
      else replies.send(chunk, delay);
    });
    client.on('end', () => requests.send('end'));
    server.on('end', () => (loss ? lose() : replies.send('end', delay)));
    // After a lost reply the server is closed gently, so that it still reads all that it was sent.
    client.on('close', (failed) => requests.send(failed && !lost ? 'reset' : 'end'));
    server.on('close', (failed) => failed && !lost && replies.send('reset', delay));
  }

  const listener = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    counts.accepted++;
    counts.open++;
    client.on('close', () => counts.open--);
    if (mode === 'reset') resetSocket(client.on('error', () => {}));
    else carry(client);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { port } = listener.address() as AddressInfo;
  const url = new URL(target);
  url.host = `127.0.0.1:${port}`;

  const cut = (): void => [...connections.keys()].forEach(resetSocket);
  const switchTo = (next: typeof mode): void => {
    mode = next;
    if (mode === 'reset') cut();
    for (const carrier of connections.values()) carrier.flush();
  };

  return {
    url: options.target.endsWith('/') ? url.href : url.href.replace(/\/$/, ''),
    port,
    cut,
    delay(by) {
      delay = parseDuration(by, 'The delay');
    },
    reset: () => switchTo('reset'),
    blackHole: () => switchTo('black-hole'),
    loseReply(given) {
      const loss = readOptions('loseReply', given, lossRules);
      losses.push({ loss, left: loss.times });
    },
    heal() {
      delay = 0;
      losses = [];
      switchTo('carry');
    },
    stats: () => ({ ...counts }),
    stop() {
      cut();
      return new Promise((resolve) => listener.close(() => resolve()));
    },
  };
}
