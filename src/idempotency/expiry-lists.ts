import { type Linked, LinkedList } from '../core/linked-list.js';

/** The fields by which an item sits in an expiry list. */
export interface Expiring<Item extends Linked<Item>> extends Linked<Item> {
  expiresAt: number;
  list: LinkedList<Item> | undefined;
}

/**
 * Knows which items have expired, at a constant cost for each. Items with one lifetime expire in the
 * order that they were added, and there are only a few lifetimes, so each has a list.
 */
export class ExpiryLists<Item extends Expiring<Item>> {
  private readonly lists: { lifetime: number; items: LinkedList<Item> }[] = [];

  /** Adds an item, or starts its lifetime again. */
  keep(item: Item, now: number, lifetime: number): void {
    this.remove(item);
    item.expiresAt = now + lifetime;
    item.list = this.listFor(lifetime);
    item.list.push(item);
  }

  remove(item: Item): void {
    item.list?.remove(item);
  }

  /** Passes each expired item to `forget`, which removes it. */
  expire(now: number, forget: (item: Item) => void): void {
    for (const { items } of this.lists) {
      while (items.first && items.first.expiresAt <= now) forget(items.first);
    }
  }

  private listFor(lifetime: number): LinkedList<Item> {
    for (const list of this.lists) if (list.lifetime === lifetime) return list.items;
    const items = new LinkedList<Item>();
    this.lists.push({ lifetime, items });
    return items;
  }
}
