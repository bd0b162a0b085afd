import type { Clock } from '../core/clock.js';
import { within } from '../core/within.js';

/** A caller waits for this part of `connectTimeout`, which lets it through if the server has just come back. */
const SHORT_WAIT = 1 / 40;

/**
 * Remembers that the server has stopped answering, so that each caller need not wait out the whole
 * time limit to learn it again. Without this, parts that stop one after another would take minutes.
 */
export class Silence {
  /** Set while the server counts as silent. It ends with the server's answer, or its own time limit. */
  private probing: Promise<void> | undefined;
  private renewed = false;
  private wanted = false;
  private stopped = false;

  constructor(
    private readonly probe: () => Promise<unknown>,
    private readonly connectTimeout: number,
    private readonly clock: Clock,
  ) {}

  /** Says that a new connection has gone unanswered, which may be the probe's own. */
  begin(): void {
    if (this.probing) this.renewed = true;
    else if (!this.stopped) this.probing = this.probeUntilAnswered();
  }

  /** Returns nothing unless the server is silent. Rejects soon if it stays so. */
  check(): Promise<void> | undefined {
    if (!this.probing) return undefined;
    this.wanted = true;
    const late = (): Error => new Error('the server has stopped answering');
    return within(this.clock, this.connectTimeout * SHORT_WAIT, this.probing, late);
  }

  stop(): void {
    this.stopped = true;
  }

  /** A refusal is an answer too. Probing also ends once nobody asks, so that the process can exit. */
  private async probeUntilAnswered(): Promise<void> {
    do {
      this.renewed = this.wanted = false;
      await this.probe().catch(() => {});
    } while (this.renewed && this.wanted && !this.stopped);
    this.probing = undefined;
  }
}
