import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Service, startService } from '../support/service.js';
import type { Health, Pressure } from './faults.js';

/** A search service, and the way that it counts views. */
export interface Caller {
  name: string;
  /** Its file in `views/`. */
  views: string;
  /** The user agent by which analytics would know it. */
  agent: string;
  url: string;
}

/** Starts analytics and a search service for each way of counting views, each as a process. */
export async function startCast(folder: string, withReplica: boolean) {
  const services: Service[] = [];
  const env: Record<string, string> = { FOLDER: folder, PORT: '0' };

  async function startSearch(name: string, views: string, agent: string): Promise<Caller> {
    const service = await startService(new URL('search.ts', import.meta.url), {
      env: { ...env, VIEWS: views },
      ready: /^Search is at/,
      // Each opening breaker is logged, which would break up the table.
      quiet: true,
      onLine(line) {
        if (line.startsWith('Events go to ')) env.EVENTS_URL = line.slice('Events go to '.length);
      },
    });
    services.push(service);
    return { name, views, agent, url: service.url };
  }
  const startAnalytics = (PORT: string): Promise<Service> =>
    startService(new URL('analytics.ts', import.meta.url), { env: { ...env, PORT } });

  // It starts first, and so is never even told where analytics is.
  const replica = withReplica ? await startSearch('replica', 'replica', 'replica') : undefined;
  if (replica) {
    const directory = mkdtempSync(join(tmpdir(), 'trysail-analytics-'));
    process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 3 }));
    env.DATA_DIRECTORY = directory;
  }
  let analytics = await startAnalytics('0');
  let alive = true;
  env.ANALYTICS_URL = analytics.url;
  const callers = await Promise.all([
    startSearch('plain fetch', 'fetch', 'node'),
    startSearch('no options', 'no-options', 'trysail'),
    startSearch('Trysail', 'trysail', 'search'),
  ]);

  async function post<Result>(path: string): Promise<Result> {
    const request = { method: 'POST', headers: { 'user-agent': 'demo' } };
    return (await (await fetch(analytics.url + path, request)).json()) as Result;
  }

  return {
    callers: replica ? [...callers, replica] : callers,
    replica,
    /** Counts a view of a page, and returns its total. */
    view: async (id: string) =>
      (await post<Record<string, number>>(`/views?ids=${encodeURIComponent(id)}`))[id],
    /** Changes analytics, and returns the pressure that it was under until now. */
    async turn(health: Health | 'killed'): Promise<Record<string, Pressure>> {
      if (!alive) analytics = await startAnalytics(new URL(analytics.url).port);
      alive = health !== 'killed';
      const pressure = await post<Record<string, Pressure>>(`/health/${health}`);
      if (!alive) await analytics.stop('SIGKILL');
      return pressure;
    },
    stop: () => Promise.all([analytics, ...services].map((service) => service.stop())),
  };
}
