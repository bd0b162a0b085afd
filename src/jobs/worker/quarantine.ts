import { INTERRUPTED } from '../../background/attempts.js';
import { readJson } from '../../core/json.js';
import type { StoredError } from '../../core/stored-error.js';
import type { StoredJob } from '../store/jobs.js';
import type { WorkerSettings } from './options.js';

/** One crash is most likely nobody's fault, so its jobs are all tried again at once. */
const FIRST_ALONE = 3;

/**
 * Runs the jobs that keep being cut short one at a time, so that one which kills its process
 * does not spend the attempts of those that were running beside it.
 */
export class Quarantine {
  private occupant: { task: object; since: number } | undefined;
  /** Those that were turned away, until their attempts have been given back. */
  private readonly leaving = new Set<object>();
  private onClear: (() => void) | undefined;

  constructor(
    private readonly settings: Pick<WorkerSettings, 'attempts' | 'clock' | 'pollInterval'>,
  ) {}

  suspects({ attempts, error }: StoredJob): boolean {
    if (attempts < Math.min(FIRST_ALONE, this.settings.attempts ?? Infinity)) return false;
    return readJson<StoredError>(error)?.code === INTERRUPTED.code;
  }

  /** Resolves once the task may run, or with the milliseconds after which its job should come back. */
  async enter(task: object): Promise<number | undefined> {
    const { clock, pollInterval } = this.settings;
    if (this.occupant) {
      this.leaving.add(task);
      return Math.max(pollInterval, clock.now() - this.occupant.since) * (0.5 + Math.random());
    }
    this.occupant = { task, since: clock.now() };
    // The rest of its claim arrives in this turn of the event loop, and must be out of harm's way first.
    await new Promise(setImmediate);
    if (this.leaving.size > 0) await new Promise<void>((resolve) => (this.onClear = resolve));
    return undefined;
  }

  leave(task: object): void {
    if (this.occupant?.task === task) this.occupant = undefined;
    if (this.leaving.delete(task) && this.leaving.size === 0) this.onClear?.();
  }
}
