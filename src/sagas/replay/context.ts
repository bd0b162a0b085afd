import { parseDuration } from '../../core/duration.js';
import { duration, optional, readOptions } from '../../core/options.js';
import { type SagaDefinition, signalType } from '../definition.js';
import { nameRule } from '../limits.js';
import type { SagaWithSignals, SignalTypes } from '../types.js';
import type { Request } from './operation.js';

/** Takes a request. It is made inside, so that a bad one stops the saga where no `catch` can hide it. */
export type Ask = <Answer>(make: () => Request) => Promise<Answer>;

const waitRules = { timeout: optional(duration) };

/** The `saga` that a body is given: it turns calls into requests. */
export function createContext(
  definition: SagaDefinition,
  id: string,
  ask: Ask,
): SagaWithSignals<SignalTypes> {
  let waits: Map<string, number> | undefined;
  let commit: Promise<void> | undefined;

  const work = (kind: 'step' | 'transaction', name: string, step: unknown) => (): Request => ({
    kind,
    name: nameRule(name, `saga.${kind}: the name`),
    step: definition.readStep(`saga.${kind}('${name}')`, step),
  });

  return {
    id,
    step: (name, step) => ask(work('step', name, step)),
    transaction: (name, step) => ask(work('transaction', name, step)),
    sleep: (name, length) =>
      ask(() => ({
        kind: 'sleep',
        name: nameRule(name, 'saga.sleep: the name'),
        duration: parseDuration(length, 'saga.sleep: the duration'),
      })),
    waitFor: (signal, options) =>
      ask(() => {
        signalType(definition, signal);
        const { timeout } = readOptions('saga.waitFor', options, waitRules);
        const count = ((waits ??= new Map()).get(signal) ?? 0) + 1;
        waits.set(signal, count);
        const name = count === 1 ? signal : `${signal} #${count}`;
        return { kind: 'signal', name, signal, duration: timeout };
      }),
    commit: () => (commit ??= ask(() => ({ kind: 'commit', name: 'commit' }))),
  };
}
