// What the server and its page agree on. The page bundles this file, so it must import only types.
import type { PolicyStats } from '../core/policy.js';

/** A request for data must carry this header, which no form, image or link can send. */
export const CONSOLE_HEADER = 'x-trysail-console';

/** How many one-second samples of each policy are kept. */
export const SAMPLES_KEPT = 300;

/** What this console is, and what its visitor may do. */
export interface About {
  readOnly: boolean;
  hasDatabase: boolean;
  hasPolicies: boolean;
}

/** One second of one policy. The counts are rates, per second. */
export interface Sample {
  /** Counts up from 1, so that a page can ask for what is new. */
  number: number;
  time: number;
  succeeded: number;
  /** Answered by a fallback or a stale entry. */
  degraded: number;
  /** The other side said no. */
  refused: number;
  failed: number;
  /** Never started: an open breaker, a full queue, a refused connection. */
  notRun: number;
  /** Milliseconds, or `null` if nothing finished. */
  median: number | null;
  p99: number | null;
  /** The limit that the latency is under, if there is one. */
  timeout: number | null;
  /** The worst state that its breakers were in, if it has any. */
  breaker: 'closed' | 'half-open' | 'open' | null;
}

/** A watched policy. */
export interface PolicyView {
  name: string;
  /** The policies that it is made of, outermost first. */
  members: PolicyStats[];
  /** What its latency says about its innermost timeout, once there have been enough calls. */
  advice: string | undefined;
  samples: Sample[];
}
