/** Hooks in the order added. A change makes a new list, so one that is being walked stays whole. */
export class HookList<Hook> {
  all: readonly Hook[];

  constructor(...first: Hook[]) {
    this.all = first;
  }

  /** Adds a hook until the result is called. One that is added twice is there twice. */
  add(hook: Hook): () => void {
    let present = true;
    this.all = [...this.all, hook];
    return () => {
      if (present) this.all = this.all.toSpliced(this.all.lastIndexOf(hook), 1);
      present = false;
    };
  }
}
