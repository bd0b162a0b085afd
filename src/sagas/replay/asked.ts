import { Answer } from './answer.js';
import type { Entry } from './history.js';
import type { Branch, Operation, Request } from './operation.js';

/** An operation that the body holds a promise for. */
export class Asked implements Operation {
  readonly kind: Request['kind'];
  readonly name: string;
  readonly step: Request['step'];
  readonly duration: Request['duration'];
  readonly until: Request['until'];
  readonly signal: Request['signal'];
  readonly answer: Answer<unknown>;
  /** How many requests the body had made when it got this answer. */
  askedBeforeAnswer = 0;
  resolve!: (value: unknown) => void;
  private fail!: (error: unknown) => void;

  constructor(
    request: Request,
    readonly entry: Entry,
    readonly branch: Branch | undefined,
  ) {
    // Written out, as a spread of these many shapes was the dearest line of a step.
    this.kind = request.kind;
    this.name = request.name;
    this.step = request.step;
    this.duration = request.duration;
    this.until = request.until;
    this.signal = request.signal;
    this.answer = new Answer((resolve, reject) => {
      this.resolve = resolve;
      this.fail = reject;
    });
  }

  reject(error: unknown): void {
    this.answer.mute();
    this.fail(error);
  }
}
