import { type IsolateOptions, isolateFailure } from './isolate.js';
import { inBackground } from './task.js';

const BATCH_BYTES = 1_000_000;

export interface BatcherOptions<Item, Result> extends IsolateOptions<Item, Result> {
  /** The most items in one batch. */
  size: number;
  /** An item's size. A batch takes no more items once it has a megabyte. Default: they are all small. */
  bytesOf?: ((item: Item) => number) | undefined;
  /** The most batches running at once. With 1, items run in the order added. Default: 1. */
  concurrency?: number | undefined;
}

export interface Batcher<Item, Result> {
  /** Settles as the item does. One bad item fails no other. */
  add(item: Item): Promise<Result>;
  /** Items waiting or running. The caller bounds this, by awaiting what it adds. */
  readonly pending: number;
  /** Resolves once nothing is waiting or running. */
  drain(): Promise<void>;
}

interface Entry<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Lets callers share a commit. It needs no timer: a lone item runs in this turn of the event loop,
 * and those that arrive while a batch is running form the next.
 */
export function createBatcher<Item, Result = void>(
  options: BatcherOptions<Item, Result>,
): Batcher<Item, Result> {
  const { size, bytesOf, concurrency = 1 } = options;
  const batches: Entry<Item, Result>[][] = [];
  const workers = new Set<Promise<void>>();
  let pending = 0;
  let bytesInLast = 0;

  async function runBatch(batch: Entry<Item, Result>[]): Promise<void> {
    const items = batch.map((entry) => entry.item);
    const outcomes = await isolateFailure(items, options);
    pending -= batch.length;
    outcomes.forEach((outcome, index) => {
      if (outcome.ok) batch[index]?.resolve(outcome.value);
      else batch[index]?.reject(outcome.error);
    });
  }

  async function work(retire: () => void): Promise<void> {
    for (;;) {
      // Callers that were answered together come back together, and so fill the next batch.
      await new Promise(setImmediate);
      const batch = batches.shift();
      if (!batch) return retire();
      await runBatch(batch);
    }
  }

  function openBatch(first: Entry<Item, Result>): void {
    batches.push([first]);
    bytesInLast = 0;
    if (workers.size >= concurrency) return;
    const worker: Promise<void> = inBackground(() => work(() => workers.delete(worker)));
    workers.add(worker);
  }

  return {
    add: (item) =>
      new Promise((resolve, reject) => {
        pending++;
        const last = batches.at(-1);
        const entry = { item, resolve, reject };
        if (last && last.length < size && bytesInLast < BATCH_BYTES) last.push(entry);
        else openBatch(entry);
        bytesInLast += bytesOf?.(item) ?? 0;
      }),
    get pending() {
      return pending;
    },
    async drain() {
      while (workers.size > 0) await Promise.all(workers);
    },
  };
}
