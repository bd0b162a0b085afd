import type { Clock } from '../../core/clock.js';
import { UsageError } from '../../core/errors.js';
import { HookList } from '../../core/hook-list.js';
import { consoleLogger } from '../../core/logger.js';
import type { Database } from '../../database/types.js';
import type { SagaDefinition } from '../../sagas/definition.js';
import { createNonce } from '../../sagas/keys.js';
import { type WrittenEntry, writeEntry } from '../../sagas/replay/history.js';
import type { Mail } from '../../sagas/replay/inbox.js';
import type { SagaState } from '../../sagas/replay/machine.js';
import { Execution, type Host } from '../../sagas/worker/execution.js';
import type { Journal } from '../../sagas/worker/journal.js';
import { sharedTimeouts } from '../../sagas/worker/timeouts.js';

/** What a saga in memory runs with. */
export interface MemorySagaOptions {
  id: string;
  /** As JSON. */
  input: string | undefined;
  clock: Clock;
  intercept?: Host['intercept'];
  /** For `saga.transaction`. */
  db?: Database | undefined;
}

/** One saga's durable record, kept in memory, for the real engine to run against. */
export class MemorySaga {
  readonly state: SagaState;
  private owner: Execution | undefined;

  constructor(private readonly options: MemorySagaOptions) {
    this.state = {
      id: options.id,
      input: options.input,
      nonce: createNonce(options.clock.wallTime()),
      traceparent: undefined,
      committed: false,
      cause: undefined,
      entries: [],
      mail: { count: 0, cancelled: undefined, signals: [] },
    };
  }

  /** Hands the saga to a new worker, which knows only what was saved. */
  claim(definition: SagaDefinition): Execution {
    const { clock, intercept } = this.options;
    const host: Host = {
      clock,
      intercept,
      logger: consoleLogger,
      hooks: new HookList(),
      timeoutOf: sharedTimeouts(clock, consoleLogger),
    };
    const journal = this.journal(() => execution.signal.throwIfAborted());
    const execution: Execution = new Execution(
      definition,
      structuredClone(this.state),
      journal,
      host,
    );
    this.owner = execution;
    return execution;
  }

  signal(name: string, data: string | undefined): void {
    const { mail } = this.state;
    mail.signals.push({ number: ++mail.count, name, data });
    this.owner?.noteMail(mail.count);
  }

  /** Returns false if it is too late. */
  cancel(reason: string): boolean {
    const { mail, committed } = this.state;
    if (committed) return false;
    mail.cancelled ??= reason;
    this.owner?.noteMail(++mail.count);
    return true;
  }

  private journal(fence: () => void): Journal {
    const { state, options } = this;
    const record = ({ slot, text }: WrittenEntry): void => {
      state.entries[slot] = JSON.parse(text);
    };
    return {
      async save({ entries, cause, commit, mailRead }) {
        await new Promise(setImmediate);
        fence();
        for (const entry of entries) record(entry);
        state.cause = cause;
        if (commit && mailRead === state.mail.count) state.committed = true;
        return { mail: state.mail.count, committed: state.committed };
      },

      async transact(_timeout, work) {
        if (!options.db) {
          throw new UsageError(
            'This saga uses saga.transaction, so testSaga needs the db option.',
            {
              code: 'DATABASE_NEEDED',
            },
          );
        }
        const entry = await options.db.transaction(work);
        record(writeEntry(entry));
        return entry;
      },

      async readMail(after): Promise<Mail> {
        const { mail } = state;
        return { ...mail, signals: mail.signals.filter(({ number }) => number > after) };
      },
    };
  }
}
