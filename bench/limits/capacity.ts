/** The I/O-bound service: this many queries at once, of this many milliseconds each. */
export const WORKERS = 8;
export const QUERY_TIME = 20;
/** The CPU-bound service: milliseconds of computing for each request. */
export const CPU_TIME = 5;

/** Requests a second that each kind of service can answer, before any overhead. */
export const CAPACITY = {
  io: (WORKERS * 1000) / QUERY_TIME,
  cpu: 1000 / CPU_TIME,
  /** Waits as for a query, and then computes. */
  both: 1000 / CPU_TIME,
};

/** An answer that takes longer than this many milliseconds is of no use to its caller. */
export const PATIENCE = 1000;
