import type { CountViews } from './count-views.js';

/** The usual first version. It survives an error, but waits for as long as analytics takes. */
export function connect(analyticsUrl: string): CountViews {
  return async (ids) => {
    try {
      const query = new URLSearchParams(ids.map((id): [string, string] => ['ids', id]));
      const response = await fetch(`${analyticsUrl}/views?${query.toString()}`);
      return response.ok ? ((await response.json()) as Record<string, number>) : undefined;
    } catch {
      return undefined;
    }
  };
}
