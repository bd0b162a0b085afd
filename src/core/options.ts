import { parseDuration } from './duration.js';
import { UsageError } from './errors.js';
import { show } from './show.js';

/** Checks one option and returns its value ready for use. `label` names it in the error. */
export type Rule<Value> = (value: unknown, label: string) => Value;
export type Rules = Record<string, Rule<unknown>>;
/** What `readOptions` returns for these rules. */
export type Settings<Of extends Rules> = { readonly [Name in keyof Of]: ReturnType<Of[Name]> };

/** Checks an options object against its rules. A bad, missing or unknown option throws. */
export function readOptions<Of extends Rules>(
  owner: string,
  options: unknown,
  rules: Of,
): Settings<Of> {
  const given = (options ?? {}) as Record<string, unknown>;
  if (typeof given !== 'object' || Array.isArray(given) || given instanceof Promise) {
    throw new UsageError(`${owner} takes an object of options, not ${show(given)}.`);
  }
  refuseUnknown(owner, given, rules);
  const read: Record<string, unknown> = {};
  for (const name in rules) read[name] = rules[name]?.(given[name], `${owner}: ${name}`);
  return read as Settings<Of>;
}

/** Checks only the options that are given, and fills in nothing: for options that come with every call. */
export function checkGiven(owner: string, options: unknown, rules: Rules): void {
  if (typeof options !== 'object' || options === null || options instanceof Promise) {
    throw new UsageError(`${owner} takes an object of options, not ${show(options)}.`);
  }
  for (const name in options) {
    const check = rules[name];
    if (check === undefined) return refuseUnknown(owner, options, rules);
    const value = (options as Record<string, unknown>)[name];
    if (value !== undefined) check(value, name);
  }
}

/** Throws if `options` has a name that `known` lacks. */
export function refuseUnknown(owner: string, options: object, known: object): void {
  for (const name in options) {
    if (Object.hasOwn(known, name)) continue;
    const names = Object.keys(known).join(', ');
    throw new UsageError(`${owner} has no option ${show(name)}. Its options are: ${names}.`);
  }
}

/** A required option that must pass `test`. `expected` completes "must be …". */
export function rule<Value>(expected: string, test: (value: unknown) => boolean): Rule<Value> {
  return (value, label) => {
    if (test(value)) return value as Value;
    if (value === undefined) throw new UsageError(`${label} is required: give ${expected}.`);
    throw new UsageError(`${label} must be ${expected}, not ${show(value)}.`);
  };
}

/** Gives an option a default, which is checked and converted like a given value. */
export function withDefault<Value>(check: Rule<Value>, standard: unknown): Rule<Value> {
  return (value, label) => check(value === undefined ? standard : value, label);
}

/** Lets an option be left out. */
export function optional<Value>(check: Rule<Value>): Rule<Value | undefined> {
  return (value, label) => (value === undefined ? undefined : check(value, label));
}

/** Lets an option be turned off with `false`. */
export function orFalse<Value>(check: Rule<Value>): Rule<Value | false> {
  return (value, label) => (value === false ? false : check(value, label));
}

/** An option that is itself an object of options. */
export function nested<Of extends Rules>(rules: Of): Rule<Settings<Of>> {
  return (value, label) => readOptions(label, value, rules);
}

/** A list whose items are each checked and converted by `check`. `expected` names them, in the plural. */
export function listOf<Item>(expected: string, check: Rule<Item>): Rule<Item[]> {
  const list = rule<unknown[]>(`a list of ${expected}`, Array.isArray);
  return (value, label) =>
    list(value, label).map((item, index) => check(item, `${label}[${index}]`));
}

/** One item or a list of them, as a list with no repeats. */
export function oneOrMore<Item>(check: Rule<Item>): Rule<Item[]> {
  return (value, label) => [...new Set([value].flat())].map((item) => check(item, label));
}

/** A duration of zero or more, as milliseconds. */
export const duration: Rule<number> = parseDuration;

/** A duration above zero, as milliseconds. */
export const positiveDuration: Rule<number> = (value, label) => {
  const milliseconds = parseDuration(value, label);
  if (milliseconds === 0) throw new UsageError(`${label} must be longer than zero.`);
  return milliseconds;
};

/** A whole number from `least` to `most`. */
export const integer = (least: number, most = Infinity): Rule<number> =>
  rule(
    most === Infinity
      ? `a whole number of at least ${least}`
      : `a whole number from ${least} to ${most}`,
    (value) =>
      Number.isSafeInteger(value) && (value as number) >= least && (value as number) <= most,
  );

/** A count of at least 1, or `Infinity` for no limit. */
export const countOrInfinity: Rule<number> = (value, label) =>
  value === Infinity ? value : integer(1)(value, label);

/** A finite number from `least` to `most`. */
export const between = (least: number, most = Number.MAX_VALUE): Rule<number> =>
  rule(
    most === Number.MAX_VALUE
      ? `a number of at least ${least}`
      : `a number from ${least} to ${most}`,
    (value) => typeof value === 'number' && value >= least && value <= most,
  );

export const date = rule<Date>(
  'a valid Date',
  (value) => value instanceof Date && !Number.isNaN(value.getTime()),
);

export const flag = rule<boolean>('true or false', (value) => typeof value === 'boolean');

export const text = rule<string>(
  'text that is not empty',
  (value) => typeof value === 'string' && value !== '',
);

/** For an option that can be anything, or is checked where it is used. */
export const unchecked = <Value = unknown>(value: unknown): Value => value as Value;

/** By shape, so that a signal from another realm or a polyfill passes. */
export const abortSignal = rule<AbortSignal>(
  'an AbortSignal',
  (value) => typeof (value as AbortSignal | undefined)?.aborted === 'boolean',
);

export const oneOf = <const Choice extends string>(...choices: Choice[]): Rule<Choice> =>
  rule(choices.map((choice) => `'${choice}'`).join(' or '), (value) =>
    choices.includes(value as Choice),
  );

export const callback = <Signature>(): Rule<Signature> =>
  rule('a function', (value) => typeof value === 'function');

/** A function whose answer is needed at once. One declared `async` is refused before it is ever called. */
export const syncCallback =
  <Signature>(): Rule<Signature> =>
  (value, label) => {
    if (Object.prototype.toString.call(value) === '[object AsyncFunction]') {
      throw new UsageError(`${label} cannot be an async function: its answer is needed at once.`);
    }
    return callback<Signature>()(value, label);
  };

/** An object that has all of these methods. */
export const shaped = <Shape>(expected: string, ...methods: (keyof Shape)[]): Rule<Shape> =>
  rule(expected, (value) =>
    methods.every((name) => typeof (value as Shape)?.[name] === 'function'),
  );
