/** How one item of a batch ended. A `skipped` one comes after a failure of its key, and has that error. */
export type Settled<Result> =
  { ok: true; value: Result } | { ok: false; error: unknown; skipped?: true };

export interface IsolateOptions<Item, Result> {
  /** Does all of the items or none, and returns a result for each, in order. */
  run: (items: readonly Item[]) => Promise<readonly Result[] | void>;
  /** Whether one item could be the cause. If not, as in an outage, they all fail. Default: always. */
  shouldSplit?: ((error: unknown, items: readonly Item[]) => boolean) | undefined;
  /** The index of the item that most likely failed, which then runs alone. Default: none, so halves run. */
  suspectOf?: ((error: unknown, items: readonly Item[]) => number | undefined) | undefined;
  /** Once an item has failed, the later ones with its key are skipped. Default: items are independent. */
  keyOf?: ((item: Item) => unknown) | undefined;
}

/**
 * Runs items as one batch. If it fails, runs its parts one after another, until the culprits fail
 * alone. Items keep their order, and a part that has succeeded is never run again. Never rejects.
 */
export async function isolateFailure<Item, Result = void>(
  items: readonly Item[],
  { run, shouldSplit, suspectOf, keyOf }: IsolateOptions<Item, Result>,
): Promise<Settled<Result>[]> {
  const settled: Settled<Result>[] = [];
  const failedKeys = new Map<unknown, unknown>();
  const itemAt = (index: number): Item => items[index] as Item;

  function skip(index: number): boolean {
    const key = keyOf?.(itemAt(index));
    if (!failedKeys.has(key)) return false;
    settled[index] = { ok: false, error: failedKeys.get(key), skipped: true };
    return true;
  }

  async function runPart(given: number[]): Promise<void> {
    const indexes = failedKeys.size === 0 ? given : given.filter((index) => !skip(index));
    if (indexes.length === 0) return;
    const part = indexes.map(itemAt);
    try {
      const results = (await run(part)) as readonly Result[] | undefined;
      indexes.forEach((index, place) => {
        settled[index] = { ok: true, value: results?.[place] as Result };
      });
    } catch (error) {
      if (part.length > 1 && shouldSplit?.(error, part) !== false) {
        for (const smaller of split(indexes, suspectOf?.(error, part))) await runPart(smaller);
        return;
      }
      for (const index of indexes) settled[index] = { ok: false, error };
      if (keyOf) for (const item of part) failedKeys.set(keyOf(item), error);
    }
  }

  await runPart(items.map((_, index) => index));
  return settled;
}

function split(list: number[], suspect = -1): number[][] {
  if (suspect >= 0 && suspect < list.length) {
    return [list.slice(0, suspect), list.slice(suspect, suspect + 1), list.slice(suspect + 1)];
  }
  const middle = Math.ceil(list.length / 2);
  return [list.slice(0, middle), list.slice(middle)];
}
