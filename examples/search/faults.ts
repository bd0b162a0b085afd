import type { RequestListener } from 'node:http';
import type { Socket } from 'node:net';

export type Health = 'healthy' | 'slow' | 'hung';

/** What one caller has cost analytics since the last change of health. */
export interface Pressure {
  requests: number;
  /** The most that were open at once. */
  sockets: number;
}

const SLOW_ANSWER_MS = 800;

/**
 * The demo's hold on analytics. POST /health/slow (or hung, or healthy) changes how it behaves, and
 * returns the pressure on it so far by user agent.
 */
export function withFaults(handle: (method: string, url: URL) => Promise<object>): RequestListener {
  const callers = new Map<string, Pressure & { open: Set<Socket> }>();
  let health = 'healthy';

  function record(agent: string, socket: Socket): void {
    const caller = callers.get(agent) ?? { requests: 0, sockets: 0, open: new Set() };
    callers.set(agent, caller);
    if (!caller.open.has(socket))
      caller.open.add(socket.on('close', () => caller.open.delete(socket)));
    caller.requests++;
    caller.sockets = Math.max(caller.sockets, caller.open.size);
  }

  function takePressure(): Record<string, Pressure> {
    const taken: Record<string, Pressure> = {};
    for (const [agent, caller] of callers) {
      taken[agent] = { requests: caller.requests, sockets: caller.sockets };
      Object.assign(caller, { requests: 0, sockets: caller.open.size });
    }
    return taken;
  }

  return (request, response) => {
    const url = new URL(`http://analytics${request.url}`);
    if (request.method === 'POST' && url.pathname.startsWith('/health/')) {
      health = url.pathname.slice('/health/'.length);
      response.end(JSON.stringify(takePressure()));
      return;
    }
    record(request.headers['user-agent'] ?? '', request.socket);
    const answer = async (): Promise<void> => {
      const body = JSON.stringify(await handle(request.method ?? '', url));
      response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    };
    if (health === 'healthy') void answer();
    else if (health === 'slow') setTimeout(answer, SLOW_ANSWER_MS);
  };
}
