import { notify } from './guard.js';
import { HookList } from './hook-list.js';
import type { Logger } from './logger.js';
import { callback } from './options.js';
import { show } from './show.js';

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
  private readonly listeners = new Map<keyof Events, HookList<Listener>>();

  constructor(private readonly logger: Logger) {}

  on<Name extends keyof Events>(
    name: Name,
    listener: (event: Events[Name]) => unknown,
  ): () => void {
    callback()(listener, `The listener for ${show(name)}`);
    const listeners = this.listeners.get(name) ?? new HookList();
    this.listeners.set(name, listeners);
    const remove = listeners.add(listener);
    this.active = true;
    return () => {
      remove();
      this.active = [...this.listeners.values()].some(({ all }) => all.length > 0);
    };
  }

  /** Whether anyone listens for this event. */
  wants(name: keyof Events): boolean {
    return this.active && Boolean(this.listeners.get(name)?.all.length);
  }

  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    if (!this.active) return;
    for (const listener of this.listeners.get(name)?.all ?? []) {
      notify(this.logger, `${String(name)} listener`, () => listener(event as never));
    }
  }
}
