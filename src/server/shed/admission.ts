import type { Clock } from '../../core/clock.js';
import type { Waiter, WaitingRoom } from './waiting-room.js';

/** Milliseconds for which handlers are started before the event loop gets to read new requests. */
const SLICE = 5;
/** Node accepts one connection in a turn of the event loop, and reads it in the next. */
const QUIET_TURNS = 2;

/**
 * Decides when requests start. A handler that computes holds up the event loop, so its queue forms
 * in the kernel, where it can be neither timed nor shed. Handlers are therefore started in slices,
 * and between slices whatever has arrived is read into the waiting room.
 */
export class Admission {
  running = 0;
  /** When this turn of the event loop first started a handler. */
  private sliceBegan: number | undefined = undefined;
  /** Set from the end of a full slice until no more requests are arriving. */
  private listening: { since: number; quietTurns: number } | undefined = undefined;
  private turnAwaited = false;
  private serving = false;

  constructor(
    private readonly clock: Clock,
    private readonly room: WaitingRoom,
    private readonly limits: { readonly limit: number },
    /** With nowhere to wait, only the limit on concurrency can apply. */
    private readonly sliced: boolean,
  ) {}

  /** Takes a slot, if a new request can start at once. */
  tryEnter(): boolean {
    if (this.listening) this.listening.quietTurns = 0;
    return this.room.size === 0 && this.takeSlot();
  }

  wait(waiter: Waiter): void {
    this.room.add(waiter);
    this.awaitTurn();
  }

  leave(): void {
    this.running--;
    if (this.room.size > 0) this.awaitTurn();
  }

  private takeSlot(): boolean {
    if (this.running >= this.limits.limit || this.listening) return false;
    if (this.sliced) {
      const now = this.clock.now();
      if (now - (this.sliceBegan ??= now) >= SLICE) return false;
      this.awaitTurn();
    }
    this.running++;
    return true;
  }

  private awaitTurn(): void {
    if (this.turnAwaited) return;
    this.turnAwaited = true;
    setImmediate(this.turn);
  }

  private readonly turn = (): void => {
    this.turnAwaited = false;
    const now = this.clock.now();
    if (now - (this.sliceBegan ?? now) >= SLICE) this.listening = { since: now, quietTurns: 0 };
    this.sliceBegan = undefined;
    const { listening } = this;
    if (listening && listening.quietTurns++ < QUIET_TURNS && now - listening.since < SLICE) {
      return this.awaitTurn();
    }
    this.listening = undefined;
    if (!this.serving) this.serve();
  };

  private readonly serve = (): void => {
    const waiter = this.room.next();
    this.serving = waiter !== undefined && this.takeSlot();
    if (waiter === undefined || !this.serving) return;
    this.room.dismiss(waiter);
    // A tick queued by a microtask runs after all microtasks, so the handler's time is counted.
    queueMicrotask(() => process.nextTick(this.serve));
  };
}
