import { circuitListeners } from '../../core/circuit-changes.js';
import { isWorthLogging, type Logger } from '../../core/logger.js';
import type { Circuit } from './circuit.js';
import type { CircuitState } from './options.js';

let breakers = 0;

/** Tells the logger, and whoever listens to every breaker, that one has opened or closed. */
export class CircuitReporter {
  private readonly id = ++breakers;
  /** Since it was last closed. */
  private openings = 0;

  constructor(
    private readonly name: string,
    private readonly logger: Logger,
  ) {}

  changed({ state, isolated, lastError: error, settings }: Circuit, from: CircuitState): void {
    const { id, name, logger } = this;
    // Whoever calls `isolate` knows.
    if (state === 'half-open' || isolated) return;
    const opened = state === 'open' ? { openFor: settings.openFor, error } : undefined;
    if (opened && isWorthLogging(++this.openings)) {
      const fields = { err: error, policy: name, openFor: opened.openFor, openings: this.openings };
      logger.warn(fields, from === 'closed' ? OPENED : STILL_OPEN);
    } else if (!opened && this.openings > 0) {
      this.openings = 0;
      logger.info({ policy: name }, 'A circuit breaker has closed.');
    }
    for (const listener of circuitListeners.all) listener({ id, name, opened });
  }
}

const OPENED = 'A circuit breaker has opened, and its calls will fail at once.';
const STILL_OPEN = 'A circuit breaker stays open, as its service is still failing.';
