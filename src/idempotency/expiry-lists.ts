/** The fields by which an item sits in an expiry list. */
export interface Expiring<Item> {
  expiresAt: number;
  list: List<Item> | undefined;
  older: Item | undefined;
  newer: Item | undefined;
}

interface List<Item> {
  readonly lifetime: number;
  oldest: Item | undefined;
  newest: Item | undefined;
}

/**
 * Knows which items have expired, at a constant cost for each. Items with one lifetime expire in the
 * order that they were added, and there are only a few lifetimes, so each has a linked list.
 */
export class ExpiryLists<Item extends Expiring<Item>> {
  private readonly lists: List<Item>[] = [];

  /** Adds an item, or starts its lifetime again. */
  keep(item: Item, now: number, lifetime: number): void {
    this.remove(item);
    const list = this.listFor(lifetime);
    item.expiresAt = now + lifetime;
    item.list = list;
    item.older = list.newest;
    if (list.newest) list.newest.newer = item;
    else list.oldest = item;
    list.newest = item;
  }

  remove(item: Item): void {
    const { list, older, newer } = item;
    if (!list) return;
    if (older) older.newer = newer;
    else list.oldest = newer;
    if (newer) newer.older = older;
    else list.newest = older;
    item.list = item.older = item.newer = undefined;
  }

  /** Passes each expired item to `forget`, which removes it. */
  expire(now: number, forget: (item: Item) => void): void {
    for (const list of this.lists) {
      while (list.oldest && list.oldest.expiresAt <= now) forget(list.oldest);
    }
  }

  private listFor(lifetime: number): List<Item> {
    for (const list of this.lists) if (list.lifetime === lifetime) return list;
    const list: List<Item> = { lifetime, oldest: undefined, newest: undefined };
    this.lists.push(list);
    return list;
  }
}
