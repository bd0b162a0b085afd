/** How a number of searches went, as their users saw it. */
export interface Experience {
  searches: number;
  answered: number;
  /** Answered without view counts. */
  degraded: number;
  /** Milliseconds, or `Infinity` if the search at that rank was not answered. */
  p99: number;
}

interface Search {
  /** `Infinity` if it failed, or its user gave up. */
  took: number;
  degraded: boolean;
  results: { id: string; views: number | null }[];
}

export const SEARCHES_A_SECOND = 50;
export const PATIENCE_MS = 2000;

export async function searchOnce(url: string, query: string, patience: number): Promise<Search> {
  const started = performance.now();
  try {
    const signal = AbortSignal.timeout(patience);
    const response = await fetch(`${url}/search?q=${encodeURIComponent(query)}`, { signal });
    const { results, degraded } = (await response.json()) as Omit<Search, 'took'>;
    if (response.ok && results.length > 0)
      return { took: performance.now() - started, degraded, results };
  } catch {
    // Counted below, as unanswered.
  }
  return { took: Infinity, degraded: false, results: [] };
}

/** Searches at a steady rate whether or not earlier searches have been answered, as users do. */
export function startLoad(url: string, queries: string[]) {
  let searches: Promise<Search>[] = [];
  let sent = 0;
  const timer = setInterval(() => {
    searches.push(searchOnce(url, queries[sent++ % queries.length] ?? '', PATIENCE_MS));
  }, 1000 / SEARCHES_A_SECOND);

  return {
    /** The searches begun since the last call, once they have all ended. */
    take: async (): Promise<Experience> => {
      const taken = searches;
      searches = [];
      const ended = await Promise.all(taken);
      const times = ended.map((search) => search.took).sort((a, b) => a - b);
      return {
        searches: ended.length,
        answered: times.filter(Number.isFinite).length,
        degraded: ended.filter((search) => search.degraded).length,
        p99: times[Math.ceil(times.length * 0.99) - 1] ?? 0,
      };
    },
    stop: () => clearInterval(timer),
  };
}
