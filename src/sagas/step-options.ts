import { attemptRules } from '../background/attempts.js';
import {
  callback,
  duration,
  optional,
  type Rule,
  readOptions,
  type Settings,
  withDefault,
} from '../core/options.js';
import type { StepOptions } from './types.js';

const stepRules = { ...attemptRules, undoRetryFor: withDefault(duration, '15m') };

/** `StepOptions`, checked and with their defaults. */
export type StepSettings = Settings<typeof stepRules>;

type Work = (...parts: never[]) => unknown;

/** A step as its saga wrote it, checked. */
export interface CheckedStep {
  run: Work;
  undo: Work | undefined;
  settings: StepSettings;
}

/** Checks one step of a saga. */
export type StepReader = (owner: string, step: unknown) => CheckedStep;

const workRules = { run: callback<Work>(), undo: optional(callback<Work>()) };
const allRules = { ...workRules, ...stepRules };

/** The rule for a saga's `steps` option, which gives the reader for steps with those defaults. */
export const stepDefaultsRule: Rule<StepReader> = (defaults, label) => {
  const settings = readOptions(label, defaults, stepRules);
  return (owner, step) => {
    const { run, undo, ...own } = (step ?? {}) as CheckedStep;
    const given = Object.entries(own).filter(([, value]) => value !== undefined);
    // Most steps set nothing of their own, and can share what was checked once.
    if (given.length === 0 && typeof run === 'function' && typeof (undo ?? run) === 'function') {
      return { run, undo, settings };
    }
    const merged = { ...(defaults as StepOptions), ...Object.fromEntries(given), run, undo };
    return { run, undo, settings: readOptions(owner, merged, allRules) };
  };
};
