// The hot statements are functions for the sake of these settings. A plan made while the table was
// small would go on scanning all of it, and only a plain index scan marks dead entries as it passes.
export const PLANNED = `
  language plpgsql
  set enable_seqscan = off
  set enable_bitmapscan = off
  set enable_hashjoin = off
  set enable_mergejoin = off
  set plan_cache_mode = force_generic_plan
  set jit = off`;

/** The condition of the index of jobs that can start. */
export const READY = `status = 'waiting' and wake_at is null`;
/** SQL for a time in milliseconds since 1970. `extract` gives a numeric, which is several times slower. */
export const ms = (time: string): string => `date_part('epoch', ${time}) * 1000`;
/** SQL for so many milliseconds after a time. */
export const after = (time: string, wait: string): string =>
  `${time} + ${wait} * interval '1 millisecond'`;

/** SQL for the bytes that a job takes in memory. `octet_length` reads only a value's header. */
export const BYTES = 'coalesce(octet_length(data), 0) + coalesce(octet_length(metadata), 0)';
