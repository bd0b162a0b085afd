import type { Clock } from '../../core/clock.js';
import type { Waiter, WaitingRoom } from './waiting-room.js';

/** Milliseconds for which handlers are started before the event loop gets to read new requests. */
const SLICE = 5;
/** Node accepts one connection in an iteration of the event loop, and reads it in the next. */
const QUIET_ITERATIONS = 2;
/** So many long iterations in a row are not a pause for garbage collection. */
const LONG_ITERATIONS = 8;
/** Milliseconds of an iteration in which slots are handed straight on. Quick handlers could keep that up for ever. */
const PASS_SLOTS_FOR = 50;

/**
 * Decides when requests start. A handler that computes holds up the event loop, so its queue forms
 * in the kernel, where it can be neither timed nor shed. Handlers are therefore started in slices,
 * and between slices whatever has arrived is read into the waiting room.
 */
export class Admission {
  running = 0;
  /** When this iteration of the event loop first started a handler. */
  private sliceBegan: number | undefined = undefined;
  /** Set from the end of a full slice until no more requests are arriving. */
  private listening: { since: number; quietIterations: number } | undefined = undefined;
  /** When a handler first ended in this iteration, and for how many iterations that has gone on for a slice. */
  private endsBegan: number | undefined = undefined;
  private longIterations = 0;
  private iterationAwaited = false;
  private serving = false;

  constructor(
    private readonly clock: Clock,
    private readonly room: WaitingRoom,
    private readonly limits: { readonly limit: number },
    /** With nowhere to wait, only the limit on concurrency can apply. */
    private readonly sliced: boolean,
  ) {}

  /** Whether handlers that compute after they have waited leave the event loop no time to accept. */
  get saturated(): boolean {
    return this.longIterations >= LONG_ITERATIONS;
  }

  /** Takes a slot, if a new request can start at once. */
  tryEnter(): boolean {
    if (this.listening) this.listening.quietIterations = 0;
    return this.room.size === 0 && this.takeSlot();
  }

  wait(waiter: Waiter): void {
    this.room.add(waiter);
    this.awaitIteration();
  }

  leave(): void {
    this.running--;
    const began = (this.endsBegan ??= this.clock.now());
    this.awaitIteration();
    if (this.room.size > 0 && this.clock.now() - began < PASS_SLOTS_FOR) this.passSlot();
  }

  /** Handlers that were left to begin together would wait together, with the process idle. */
  private passSlot(): void {
    if (this.serving || this.running >= this.limits.limit) return;
    const waiter = this.room.next();
    if (waiter === undefined) return;
    this.running++;
    this.start(waiter);
  }

  private takeSlot(): boolean {
    if (this.running >= this.limits.limit || this.listening) return false;
    if (this.sliced) {
      const now = this.clock.now();
      if (now - (this.sliceBegan ??= now) >= SLICE) return false;
      this.awaitIteration();
    }
    this.running++;
    return true;
  }

  private awaitIteration(): void {
    if (this.iterationAwaited) return;
    this.iterationAwaited = true;
    setImmediate(this.onIteration);
  }

  private readonly onIteration = (): void => {
    this.iterationAwaited = false;
    const now = this.clock.now();
    if (now - (this.sliceBegan ?? now) >= SLICE)
      this.listening = { since: now, quietIterations: 0 };
    if (this.endsBegan !== undefined) {
      this.longIterations = now - this.endsBegan >= SLICE ? this.longIterations + 1 : 0;
    }
    this.sliceBegan = this.endsBegan = undefined;
    const { listening } = this;
    if (
      listening &&
      listening.quietIterations++ < QUIET_ITERATIONS &&
      now - listening.since < SLICE
    ) {
      return this.awaitIteration();
    }
    this.listening = undefined;
    if (!this.serving) this.serve();
  };

  private readonly serve = (): void => {
    const waiter = this.room.next();
    this.serving = false;
    if (waiter !== undefined && this.takeSlot()) this.start(waiter);
  };

  private start(waiter: Waiter): void {
    this.serving = true;
    this.room.dismiss(waiter);
    // A tick queued by a microtask runs after all microtasks, so the handler's time is counted.
    queueMicrotask(() => process.nextTick(this.serve));
  }
}
