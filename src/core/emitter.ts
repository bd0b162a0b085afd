import { guard } from './guard.js';
import type { Logger } from './logger.js';

/** Anything with typed events. */
export interface Emits<Events> {
  /** Calls `listener` on each such event, until the returned function is called. */
  on<Name extends keyof Events>(name: Name, listener: (event: Events[Name]) => unknown): () => void;
}

type Listener = (event: never) => unknown;

/** Typed events whose listeners cannot break the sender: what they throw is logged. */
export class Emitter<Events> implements Emits<Events> {
  /** False while nobody listens, so that hot paths can skip building an event. */
  active = false;
  private readonly listeners = new Map<keyof Events, readonly Listener[]>();

  constructor(private readonly logger: Logger) {}

  on<Name extends keyof Events>(
    name: Name,
    listener: (event: Events[Name]) => unknown,
  ): () => void {
    // A wrapper of its own lets one function be added twice and removed once.
    const entry = (event: Events[Name]): unknown => listener(event);
    this.replace(name, [...(this.listeners.get(name) ?? []), entry]);
    return () => {
      const others = this.listeners.get(name)?.filter((other) => other !== entry);
      this.replace(name, others ?? []);
    };
  }

  /** Whether anyone listens for this event. */
  wants(name: keyof Events): boolean {
    return this.active && this.listeners.has(name);
  }

  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    if (!this.active) return;
    for (const listener of this.listeners.get(name) ?? []) {
      guard(this.logger, `${String(name)} listener`, () => listener(event as never));
    }
  }

  private replace(name: keyof Events, listeners: readonly Listener[]): void {
    if (listeners.length > 0) this.listeners.set(name, listeners);
    else this.listeners.delete(name);
    this.active = this.listeners.size > 0;
  }
}
