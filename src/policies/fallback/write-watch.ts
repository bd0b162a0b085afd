import type { Attempt } from '../../core/attempt.js';
import { RejectedError } from '../../core/errors.js';
import {
  type Follower,
  followCalls,
  followedCall,
  type InnerCalls,
  type OuterCall,
} from '../../core/inner-calls.js';
import { notePointless } from '../../core/retry-advice.js';
import type { Run } from '../../core/run.js';
import { type Closely, type OutgoingWrite, onOutgoingWrite } from './outgoing.js';

/**
 * An idempotent call can still be a write, by a key that only its own provider knows. Following an action
 * slows every promise in the process, so such calls are followed only once the process has sent a key.
 */
let sendsKeys = false;
let closely: Closely | undefined;

/** An arrow function with no call in it, such as `() => []` or `(error) => ({ error })`. */
const CALLS_NOTHING = /^(?:\([\w$,\s]*\)|[\w$]+)\s*=>(?!.*\bnew\b)\s*\(?[^(`]*$/s;

/** Whether a stand-in could do the action's work a second time. Only then is the action worth following. */
export function mayWork(standIn: unknown): boolean {
  if (typeof standIn !== 'function') return false;
  return !CALLS_NOTHING.test(Function.prototype.toString.call(standIn));
}

/** Follows one call's action across its awaits, to learn whether a stand-in could repeat a write. */
export class WriteWatch implements Follower {
  /** Set once a stand-in has begun work of its own. The action may then start no write. */
  private replaced = false;
  private sent: OutgoingWrite[] | undefined = undefined;
  private unfollowed = false;

  /** The watch of a fallback around this one, or of this call's earlier pass through it. */
  private readonly outer: WriteWatch | undefined;

  constructor(outer: Follower | undefined) {
    this.outer = outer instanceof WriteWatch ? outer : undefined;
  }

  get mayHaveWritten(): boolean {
    // The process's first key may have been this call's.
    return (this.unfollowed && sendsKeys) || this.sent?.some((write) => write.mayHaveRun) === true;
  }

  follow(run: Run, attempt: Attempt): unknown {
    closely ??= onOutgoingWrite(noteWrite);
    if (run.isWrite && this.isReplaced) throw tooLate();
    const around = currentAction();
    const idempotent = run.idempotent ?? (run.options.cacheKey !== undefined || around?.idempotent);
    if (around || !(run.isWrite || (idempotent && !sendsKeys))) {
      const action = new FollowedAction(this, run, attempt, idempotent);
      return closely(() => followCalls(() => run.action(attempt), action));
    }
    this.skip();
    return run.action(attempt);
  }

  /** A `retry` around the fallback may yet run the action again, and that run is not the replaced one. */
  replace(run: Run): void {
    this.replaced = true;
    run.follower = this.outer;
  }

  add(write: OutgoingWrite): void {
    if (this.isReplaced) return write.stop(tooLate());
    (this.sent ??= []).push(write);
    this.outer?.add(write);
  }

  private skip(): void {
    this.unfollowed = true;
    this.outer?.skip();
  }

  private get isReplaced(): boolean {
    return this.replaced || this.outer?.isReplaced === true;
  }
}

class FollowedAction implements OuterCall {
  constructor(
    readonly follower: WriteWatch,
    private readonly run: Run,
    readonly attempt: Attempt,
    readonly idempotent: boolean | undefined,
  ) {}

  get inner(): InnerCalls {
    return this.run.inner;
  }
}

function currentAction(): FollowedAction | undefined {
  const call = followedCall();
  return call instanceof FollowedAction ? call : undefined;
}

function noteWrite(write: OutgoingWrite): void {
  sendsKeys ||= write.keyed;
  const action = currentAction();
  // Our own HTTP client, which reports its progress, knows better what became of a request.
  if (!action || action.attempt.progress) return;
  if (write.keyed || !action.idempotent) action.follower.add(write);
}

function tooLate(): RejectedError {
  const message = 'This write was not sent, as a fallback has taken over from its action.';
  const error = new RejectedError(message, { code: 'SUPERSEDED', outcome: 'not-run' });
  notePointless(error);
  return error;
}
