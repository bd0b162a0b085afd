import type { Action, Call, RunOptions } from '../../core/call.js';
import type { Environment } from '../../core/environment.js';
import type { Outcome } from '../../core/errors.js';
import { checkRunOptions } from '../../core/run-options.js';
import { Pipeline } from '../pipeline/pipeline.js';
import type { Entries } from './entries.js';

/** A cache's writes and invalidations. Whenever it cannot be sure of a key's value, it drops the key. */
export class Writer {
  /** The writes in flight for each key. Of two that overlap, neither knows which landed last. */
  private readonly writes = new Map<string, { count: number; beaten: boolean }>();
  private readonly runner: Pipeline<[]>;

  constructor(
    private readonly entries: Entries,
    environment: Environment,
    private readonly beatLoad: (key: string) => void,
  ) {
    this.runner = new Pipeline<[]>([], environment);
  }

  async write<Value>(
    key: string,
    action: Action<Value>,
    options?: RunOptions<Value>,
  ): Promise<Value> {
    checkRunOptions({ cacheKey: key ?? null });
    // Only the action's own error is the user's to classify: before it nothing ran, and after it, it has.
    let known: Outcome | undefined = 'not-run';
    const change = async (call: Call): Promise<Value> => {
      known = undefined;
      const value = await action(call);
      known = 'unknown';
      return value;
    };
    return this.runner.run((call) => this.writeThrough(key, () => change(call)), {
      ...options,
      classify: (error) => known ?? options?.classify?.(error),
    });
  }

  async invalidate(key: string): Promise<void> {
    checkRunOptions({ cacheKey: key ?? null });
    const writing = this.writes.get(key);
    if (writing) writing.beaten = true;
    const told = await this.drop(key);
    const { settings, gate } = this.entries;
    if (!told && settings.onStoreFailure === 'reject') throw gate.rejection();
  }

  private async writeThrough<Value>(key: string, change: () => Promise<Value>): Promise<Value> {
    const writing = this.writes.get(key) ?? { count: 0, beaten: false };
    if (++writing.count > 1) writing.beaten = true;
    this.writes.set(key, writing);
    let saved = false;
    try {
      const before = await this.entries.read(key);
      if (before === undefined) throw this.entries.gate.rejection();
      const { value, save } = this.entries.prepare(key, await change());
      this.beatLoad(key);
      saved = !writing.beaten && (await save(before));
      return value as Value;
    } finally {
      if (--writing.count === 0) this.writes.delete(key);
      if (!saved) await this.drop(key);
    }
  }

  private drop(key: string): Promise<boolean> {
    this.beatLoad(key);
    return this.entries.invalidate(key);
  }
}
