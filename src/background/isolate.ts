/** How one item of a batch ended. */
export type Settled<Result> = { ok: true; value: Result } | { ok: false; error: unknown };

export interface IsolateOptions<Item, Result> {
  /** Does all of the items or none, and returns a result for each, in order. */
  run: (items: readonly Item[]) => Promise<readonly Result[] | void>;
  /** Whether one item could be the cause. If not, as in an outage, they all fail. Default: always. */
  shouldSplit?: ((error: unknown, items: readonly Item[]) => boolean) | undefined;
  /** The index of the item that most likely failed, which then runs alone. Default: none, so halves run. */
  suspectOf?: ((error: unknown, items: readonly Item[]) => number | undefined) | undefined;
}

/**
 * Runs items as one batch. If it fails, runs its parts one after another, until the culprits fail
 * alone. Items keep their order, and a part that has succeeded is never run again. Never rejects.
 */
export async function isolateFailure<Item, Result = void>(
  items: readonly Item[],
  options: IsolateOptions<Item, Result>,
): Promise<Settled<Result>[]> {
  if (items.length === 0) return [];
  const { run, shouldSplit, suspectOf } = options;
  try {
    const results = (await run(items)) as readonly Result[] | undefined;
    return items.map((_, index) => ({ ok: true, value: results?.[index] as Result }));
  } catch (error) {
    if (items.length === 1 || shouldSplit?.(error, items) === false) {
      return items.map(() => ({ ok: false, error }));
    }
    const settled: Settled<Result>[][] = [];
    for (const part of split(items, suspectOf?.(error, items))) {
      settled.push(await isolateFailure(part, options));
    }
    return settled.flat();
  }
}

function split<Item>(items: readonly Item[], suspect = -1): Item[][] {
  if (suspect >= 0 && suspect < items.length) {
    return [items.slice(0, suspect), items.slice(suspect, suspect + 1), items.slice(suspect + 1)];
  }
  const middle = Math.ceil(items.length / 2);
  return [items.slice(0, middle), items.slice(middle)];
}
