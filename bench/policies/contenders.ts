import * as cockatiel from 'cockatiel';
import Opossum from 'opossum';
import { bulkhead, circuitBreaker, fallback, pipeline, retry, timeout } from 'trysail';

/** What each library passes its action. Opossum passes nothing. */
export type Work = (context: { signal: AbortSignal }) => Promise<number>;

export interface Guarded {
  call: () => Promise<unknown>;
  /** Opens the breaker and leaves it open. */
  open(): void;
}

export const STAND_IN = -1;
const ROOM = 200_000;

/** A fallback, a retry, a breaker, a bulkhead and a timeout around `work`, as far as each library has them. */
export const contenders: Record<string, (work: Work, retries: boolean) => Guarded> = {
  trysail(work, retries) {
    const breaker = circuitBreaker({ openFor: '1h' });
    const policy = pipeline(
      fallback(() => STAND_IN),
      ...(retries ? [retry({ idempotent: true })] : []),
      breaker,
      bulkhead({ running: ROOM }),
      timeout('1m'),
    );
    return { call: () => policy.run(work), open: () => breaker.isolate() };
  },

  opossum(work) {
    // Percentiles and snapshots are statistics that the others do not keep.
    const options = {
      timeout: 60_000,
      capacity: ROOM,
      resetTimeout: 3_600_000,
      rollingPercentilesEnabled: false,
      enableSnapshots: false,
    };
    const breaker = new Opossum(work as () => Promise<number>, options).fallback(() => STAND_IN);
    return { call: () => breaker.fire(), open: () => breaker.open() };
  },

  cockatiel(work, retries) {
    const { handleAll } = cockatiel;
    const breaker = cockatiel.circuitBreaker(handleAll, {
      halfOpenAfter: 3_600_000,
      breaker: new cockatiel.SamplingBreaker({ threshold: 0.5, duration: 10_000 }),
    });
    const policy = cockatiel.wrap(
      cockatiel.fallback(handleAll, () => STAND_IN),
      ...(retries ? [cockatiel.retry(handleAll, { maxAttempts: 2 })] : []),
      breaker,
      cockatiel.bulkhead(ROOM),
      // Aborting the signal after a success is cockatiel's default, and a cost that the others do not pay.
      cockatiel.timeout(60_000, {
        strategy: cockatiel.TimeoutStrategy.Aggressive,
        abortOnReturn: false,
      }),
    );
    return {
      call: () => policy.execute(work as () => Promise<number>),
      open: () => void breaker.isolate(),
    };
  },
};
