import { createBatcher } from '../../background/batcher.js';
import { startLoop } from '../../background/loop.js';
import type { Clock } from '../../core/clock.js';
import { upkeepOf } from '../../database/shares.js';
import type { Database } from '../../database/types.js';
import { type Survey, type SurveyRequest, surveyJobs } from '../store/surveys.js';
import type { WorkerSettings } from './options.js';

interface Ticker {
  clock: Clock;
  interval: number;
  members: Set<() => void>;
  stop(): Promise<void>;
}

const pollers = new WeakMap<Database, Poller>();

/** Wakes a database's workers at the same moment, and makes one statement of their surveys. */
export class Poller {
  readonly survey: (request: SurveyRequest) => Promise<Survey>;
  private readonly tickers = new Set<Ticker>();

  private constructor(db: Database) {
    const upkeep = upkeepOf(db);
    const surveys = createBatcher<SurveyRequest, Survey>({
      size: 100,
      shouldSplit: () => false,
      run: (requests) => surveyJobs(upkeep, requests),
    });
    this.survey = (request) => surveys.add(request);
  }

  static of(db: Database): Poller {
    const poller = pollers.get(db) ?? new Poller(db);
    pollers.set(db, poller);
    return poller;
  }

  /** Calls `poll` every `pollInterval`, until the result is called. */
  join(settings: WorkerSettings, poll: () => void): () => void {
    const { clock, pollInterval } = settings;
    const ticker =
      [...this.tickers].find((it) => it.clock === clock && it.interval === pollInterval) ??
      this.startTicker(settings);
    ticker.members.add(poll);
    return () => {
      if (!ticker.members.delete(poll) || ticker.members.size > 0) return;
      this.tickers.delete(ticker);
      void ticker.stop();
    };
  }

  private startTicker({ clock, logger, pollInterval: interval }: WorkerSettings): Ticker {
    const members = new Set<() => void>();
    const run = async (): Promise<void> => members.forEach((poll) => poll());
    const loop = startLoop({ name: 'job polls', interval, run, clock, logger });
    const ticker = { clock, interval, members, stop: () => loop.stop() };
    this.tickers.add(ticker);
    return ticker;
  }
}
