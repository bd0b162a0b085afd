import { within } from '../../core/within.js';
import type { Settings } from '../options.js';
import type { Read, Report } from './ledger.js';

/** A collection waits this long for a database or broker, so that an outage hides no other metric. */
const PATIENCE = 2000;

/** Readings that take a query. There is one at a time, and its answer is used for a while. */
export class Probe {
  private last: Read | undefined = undefined;
  private isCurrent = true;
  private asking: Promise<void> | undefined = undefined;
  private askedAt = -Infinity;

  constructor(
    private readonly source: string,
    private readonly ask: () => Promise<Read | undefined>,
    private readonly settings: Settings,
  ) {}

  /** Resolves when the readings are as fresh as they are going to be. It never rejects. */
  async refresh(): Promise<void> {
    const { clock, refresh } = this.settings;
    if (!this.asking && clock.now() - this.askedAt >= refresh) {
      this.askedAt = clock.now();
      this.asking = this.query();
    }
    if (!this.asking) return;
    const left = Math.max(0, this.askedAt + PATIENCE - clock.now());
    await within(clock, left, this.asking, () => undefined).catch(() => (this.isCurrent = false));
  }

  /** The last answer stands through a failure: zero would say that all is well. */
  read(report: Report): void {
    this.last?.(report);
    report('trysail.telemetry.unreadable', Number(!this.isCurrent), {
      'trysail.source': this.source,
    });
  }

  private query(): Promise<void> {
    return this.ask().then(
      (read) => this.answered(read),
      (err: unknown) => {
        if ((err as { code?: unknown })?.code === 'DATABASE_CLOSED')
          return this.answered(undefined);
        const { logger } = this.settings;
        if (this.isCurrent)
          logger.warn({ err, source: this.source }, 'Gauges could not be read, and are stale.');
        this.isCurrent = false;
        this.asking = undefined;
      },
    );
  }

  private answered(read: Read | undefined): void {
    this.last = read;
    this.isCurrent = true;
    this.asking = undefined;
  }
}
