import { TrysailError } from '../../core/errors.js';

/** Throw this from a handler to pass its event. Its writes are undone, and it becomes a dead letter. */
export class SkipEvent extends TrysailError {
  override name = 'SkipEvent';

  constructor(reason: string, details: { cause?: unknown } = {}) {
    super(reason, { code: 'SKIP_EVENT', outcome: 'refused', cause: details.cause });
  }
}
