/** How one item of a batch ended. */
export type Settled<Result> = { ok: true; value: Result } | { ok: false; error: unknown };

export interface IsolateOptions<Item, Result> {
  /** Does all of the items or none, and returns a result for each, in order. */
  run(items: readonly Item[]): Promise<readonly Result[] | void>;
  /** Whether one item could be the cause. If not, as in an outage, they all fail. Default: always. */
  shouldSplit?: ((error: unknown) => boolean) | undefined;
}

/**
 * Runs items as one batch. If it fails, runs each half in turn, until the culprits fail alone.
 * Never rejects.
 */
export async function isolateFailure<Item, Result = void>(
  items: readonly Item[],
  options: IsolateOptions<Item, Result>,
): Promise<Settled<Result>[]> {
  try {
    const results = (await options.run(items)) as readonly Result[] | undefined;
    return items.map((_, index) => ({ ok: true, value: results?.[index] as Result }));
  } catch (error) {
    if (items.length <= 1 || options.shouldSplit?.(error) === false) {
      return items.map(() => ({ ok: false, error }));
    }
    const middle = Math.ceil(items.length / 2);
    const first = await isolateFailure(items.slice(0, middle), options);
    return first.concat(await isolateFailure(items.slice(middle), options));
  }
}
