import { type Entry, isSuspect, type Lane } from './lane.js';
import { needsCare } from './state.js';

// A job is a list of events that are to share a commit. Those of one key are adjacent and consecutive.

interface JobLimit {
  events: number;
  keys: number;
  /** Whether it is for `handleMany`. */
  isList: boolean;
}

/** Starts a job with whole runs from the lanes at the front of a queue, so that it touches few keys. */
export function takeJob(queue: Iterable<Lane>, limit: JobLimit): Entry[] {
  const job: Entry[] = [];
  let keys = 0;
  for (const lane of queue) {
    const first = lane.entries[0] as Entry;
    // A restart brings back a whole window of suspects, too many for a list each. A crash is
    // recorded against a key's first event, so a list can have one of each key.
    const alone = limit.isList
      ? lane.state.known.attempts > 0
      : needsCare(lane.state, first.sequence);
    if (alone && job.length > 0) break;
    const most = alone || isSuspect(first) ? 1 : limit.events - job.length;
    for (const entry of lane.take(0, most)) job.push(entry);
    lane.apply({ type: 'jobStarted' });
    if (alone || job.length >= limit.events || ++keys >= limit.keys) break;
  }
  return job;
}

/** Starts the job that is to begin behind this one's COMMIT: other keys, or else this one's next events. */
export function takeFollower(
  ready: ReadonlySet<Lane>,
  job: readonly Entry[],
  size: number,
  takeReady: () => Entry[],
): Entry[] {
  const [waiting] = ready;
  if (waiting) return isUntroubled(waiting) ? takeReady() : [];
  const { lane } = job[0] as Entry;
  const leads = job.every((entry, index) => lane.entries[index] === entry);
  const next = leads && lane.mayRun && isUntroubled(lane) ? lane.take(job.length, size) : [];
  if (next.length > 0) lane.apply({ type: 'jobStarted' });
  return next;
}

/** Gives a job's lanes back to the scheduler. */
export function endJob(job: readonly Entry[]): void {
  for (const entry of job) entry.taken = false;
  job.forEach(({ lane }, index) => {
    if (lane !== job[index - 1]?.lane) lane.apply({ type: 'jobEnded' });
  });
}

/** Whether its events may be begun early, as calling them off would leave nothing behind. */
function isUntroubled({ state, entries, hold }: Lane): boolean {
  return hold === null && !needsCare(state, (entries[0] as Entry).sequence);
}
