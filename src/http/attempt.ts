import type { Attempt, Progress } from '../core/attempt.js';

/** One attempt at a request, and how far it has got. */
export class HttpAttempt implements Progress {
  /** Whether nothing has left the process. */
  unsent = true;
  /** Whether it has begun to connect, after which a delay is the host's doing. */
  dialing = false;

  constructor(readonly call: Attempt) {
    call.progress = this;
  }

  get stage(): Progress['stage'] {
    if (!this.unsent) return 'started';
    return this.dialing ? 'reaching' : 'local';
  }
}
