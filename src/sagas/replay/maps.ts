import type { Clock } from '../../core/clock.js';
import { UsageError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { storeError } from '../../core/stored-error.js';
import type { Asked } from './asked.js';
import type { Entry, History } from './history.js';
import type { Branch, MapRequest } from './operation.js';
import { deliberateFailure } from './verdict.js';

/**
 * Runs the branches of a body's maps. They are part of the body: what starts next depends only on the
 * order of its answers, which a replay repeats.
 */
export class Maps {
  /** The branch whose code is running, as far as that can be told. */
  current: Branch | undefined;
  private readonly unanswered = new Set<Entry>();
  private readonly lanes: Promise<void>[] = [];

  constructor(
    private readonly history: History,
    private readonly clock: Clock,
    /** Told of a bug in a branch whose map has failed already, so that the body cannot be. */
    private readonly onBug: (error: unknown) => void,
  ) {}

  /** Answers the body once every branch has returned, or as soon as one throws. */
  start(asked: Asked, { items, concurrency, run }: MapRequest): void {
    const { entry, branch: parent } = asked;
    // The recorded concurrency stands, as another would start the branches in another order.
    entry.concurrency ??= concurrency;
    entry.items = items.length;
    this.unanswered.add(entry);
    const depth = (parent?.depth ?? 0) + 1;
    const results: unknown[] = [];
    let returned = 0;

    const work = async (): Promise<void> => {
      while (results.length < items.length && this.unanswered.has(entry)) {
        const index = results.push(undefined) - 1;
        const branch = { map: entry, parent, depth, prefix: `${entry.name}.${index}.` };
        try {
          results[index] = await this.inside(branch, () => run(branch, items[index], index));
          if (++returned === items.length) this.answer(asked, 'done', results);
        } catch (error) {
          if (this.unanswered.has(entry)) this.answer(asked, 'failed', error);
          else if (!deliberateFailure(error)) this.onBug(error);
        }
      }
    };
    if (items.length === 0) this.answer(asked, 'done', results);
    for (let lane = Math.min(entry.concurrency, items.length); lane > 0; lane--) {
      this.lanes.push(work());
    }
  }

  /** Resolves once every branch that was started has ended. */
  async ended(): Promise<void> {
    for (const lane of this.lanes) await lane;
  }

  /** Brings the entries of the maps that have no answer up to date. */
  markUnanswered(state: 'running' | 'failed'): void {
    for (const entry of this.unanswered) this.mark(entry, state);
  }

  /** A step that a branch asked of the `saga` around it would be undone out of order. */
  refuseOuterUse(name: string, asker: Branch | undefined): void {
    for (let inner = this.current; inner; inner = inner.parent) {
      if (inner.parent !== asker) continue;
      throw new UsageError(
        `${show(name)} was asked for inside a branch of ${show(inner.map.name)}, but not through that branch. Use the function's first argument, or move it out of the map.`,
        { code: 'OUTSIDE_BRANCH' },
      );
    }
  }

  private inside(branch: Branch, code: () => unknown): unknown {
    const outer = this.current;
    this.current = branch;
    try {
      return code();
    } finally {
      this.current = outer;
    }
  }

  private answer(asked: Asked, state: 'done' | 'failed', value: unknown): void {
    const { entry } = asked;
    this.unanswered.delete(entry);
    // The code that awaits the map runs next.
    for (let inner = this.current; inner; inner = inner.parent) {
      if (inner.map === entry) this.current = inner.parent;
    }
    this.mark(entry, state, state === 'failed' ? { error: storeError(value) } : {});
    if (state === 'done') asked.resolve(value);
    else asked.reject(value);
  }

  private mark(entry: Entry, state: Entry['state'], change?: Partial<Entry>): void {
    if (entry.state === state) return;
    const endedAt = state === 'running' ? undefined : this.clock.wallTime();
    this.history.update(entry, { ...change, state, endedAt });
  }
}
