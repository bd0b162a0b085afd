/** Hooks in the order added. A change makes a new list, so one that is being walked stays whole. */
export class HookList<Hook> {
  all: readonly Hook[];
  // One hook may be added twice, so each addition has an identity of its own.
  private readonly added: Set<{ hook: Hook }>;

  constructor(...first: Hook[]) {
    this.all = first;
    this.added = new Set(first.map((hook) => ({ hook })));
  }

  /** Adds a hook until the result is called. One that is added twice is there twice. */
  add(hook: Hook): () => void {
    const entry = { hook };
    this.added.add(entry);
    this.all = [...this.all, hook];
    return () => {
      this.added.delete(entry);
      this.all = Array.from(this.added, (other) => other.hook);
    };
  }
}
