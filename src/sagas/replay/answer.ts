/**
 * The promise that a body gets for a request. It notes whether the body ever looked at it, since
 * `await` calls the `then` of any promise that is not a plain one.
 */
export class Answer<Value> extends Promise<Value> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override then<Kept = Value, Broken = never>(
    onKept?: ((value: Value) => Kept | PromiseLike<Kept>) | null,
    onBroken?: ((error: unknown) => Broken | PromiseLike<Broken>) | null,
  ): Promise<Kept | Broken> {
    this.isAwaited = true;
    return super.then(onKept, onBroken);
  }

  /** A step may fail before the body gets round to awaiting it, which must not end the process. */
  mute(): void {
    super.then(undefined, () => {});
  }
}
