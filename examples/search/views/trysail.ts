import { fallback } from 'trysail';
import { httpClient } from 'trysail/http';
import { z } from 'zod';
import type { CountViews } from './count-views.js';

const Views = z.record(z.string(), z.number());

/** View counts are worth a short wait and no more: a search without them is still a search. */
export function connect(analyticsUrl: string): CountViews {
  const analytics = httpClient({
    baseUrl: analyticsUrl,
    headers: { 'user-agent': 'search' },
    timeout: '300ms',
    attemptTimeout: '200ms',
    circuitBreaker: { consecutiveFailures: 5, openFor: '1s' },
    bulkhead: { running: 20, queued: 20 },
  });
  return fallback(undefined).wrap(async (_call, ids: string[]) => {
    const { data } = await analytics.get('/views', { query: { ids }, schema: Views });
    return data;
  });
}
