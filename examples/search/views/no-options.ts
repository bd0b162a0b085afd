import { fallback } from 'trysail';
import { httpClient } from 'trysail/http';
import type { CountViews } from './count-views.js';

/** The defaults fail fast once analytics is known to be down. They give a call that hangs ten seconds. */
export function connect(analyticsUrl: string): CountViews {
  const analytics = httpClient({ baseUrl: analyticsUrl });
  return fallback(undefined).wrap(async (_call, ids: string[]) => {
    const { data } = await analytics.get<Record<string, number>>('/views', { query: { ids } });
    return data;
  });
}
