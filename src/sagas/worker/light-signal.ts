type Listener = (this: LightSignal) => void;

/**
 * As much of an `AbortSignal` as policies and transactions use. A real one, with a listener added and
 * removed for each step, takes a twentieth of a worker's time. Users' code is never given this one.
 */
export class LightSignal {
  aborted = false;
  reason: unknown = undefined;
  private listeners: Listener[] = [];

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    for (const listener of this.listeners) listener.call(this);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }

  addEventListener(_type: 'abort', listener: Listener): void {
    this.listeners.push(listener);
  }

  removeEventListener(_type: 'abort', listener: Listener): void {
    this.listeners = this.listeners.filter((other) => other !== listener);
  }

  get asAbortSignal(): AbortSignal {
    return this as unknown as AbortSignal;
  }
}
