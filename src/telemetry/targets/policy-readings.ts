import type { PolicyStats } from '../../core/policy.js';
import type { CacheStats } from '../../policies/cache/options.js';
import type { CircuitBreakerStats } from '../../policies/circuit-breaker/options.js';
import type { ReadingName } from '../metrics/catalog.js';
import { type Report, reportResults } from '../metrics/ledger.js';

/** The stats that mean the same in every policy that has them. */
const COMMON: Record<string, ReadingName> = {
  calls: 'trysail.policy.calls',
  rejected: 'trysail.policy.rejections',
  running: 'trysail.policy.running',
  queued: 'trysail.policy.queued',
  limit: 'trysail.policy.limit',
  partitions: 'trysail.policy.partitions',
  storeFailures: 'trysail.policy.store_failures',
};

const BY_KIND: Record<string, Record<string, ReadingName>> = {
  retry: {
    retries: 'trysail.retry.retries',
    overBudget: 'trysail.retry.over_budget',
    budget: 'trysail.retry.budget',
  },
  circuitBreaker: { openings: 'trysail.circuit_breaker.openings' },
  timeout: { timeouts: 'trysail.timeout.timeouts' },
  fallback: { fallbacks: 'trysail.fallback.fallbacks' },
  hedge: {
    hedges: 'trysail.hedge.hedges',
    wins: 'trysail.hedge.wins',
    overBudget: 'trysail.hedge.over_budget',
  },
  cache: { entries: 'trysail.cache.entries' },
};

/** Turns one policy's stats into readings. */
export function readPolicy(stats: PolicyStats, report: Report): void {
  const { kind } = stats;
  for (const [name, value] of Object.entries(stats)) {
    const metric = BY_KIND[kind]?.[name] ?? COMMON[name];
    if (metric) report(metric, value);
    if (kind === 'timeout' && name === 'duration') report('trysail.timeout.limit', value / 1000);
  }
  if (kind === 'circuitBreaker') readBreaker(stats as CircuitBreakerStats, report);
  if (kind === 'cache') readCache(stats as CacheStats, report);
}

function readBreaker({ state, isolated }: CircuitBreakerStats, report: Report): void {
  const current = isolated ? 'isolated' : state;
  for (const each of ['closed', 'open', 'half-open', 'isolated']) {
    report('trysail.circuit_breaker.state', Number(each === current), { 'trysail.state': each });
  }
}

function readCache({ hits, staleHits, misses }: CacheStats, report: Report): void {
  reportResults(report, 'trysail.cache.lookups', { hit: hits, stale: staleHits, miss: misses });
}
