import { runInNewContext } from 'node:vm';
import { Refusal, RejectedError, TimeoutError, TrysailError, UsageError } from 'trysail';
import { describe, test } from 'vitest';

const fail = (): never => {
  throw new Error('This value cannot be read.');
};
const error = (fields: object) => Object.assign(new Error('odd'), fields);

function revoked(): object {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

function circular(): Error {
  const made = new Error('odd');
  return Object.assign(made, { cause: made, errors: [made], response: made });
}

function deep(): Error {
  let made = new Error('the first');
  for (let depth = 0; depth < 20_000; depth++) made = { message: 'odd', cause: made } as Error;
  return made;
}

const FIELDS =
  'stack name message code cause status statusCode headers response outcome retryAfter';

/** What JavaScript lets code throw. None of them says anything of the outcome. */
export const ODD_VALUES: Record<string, () => unknown> = {
  undefined: () => undefined,
  null: () => null,
  zero: () => 0,
  'empty text': () => '',
  'a symbol': () => Symbol('odd'),
  'a bigint': () => 10n ** 30n,
  'a function': () => fail,
  'an object with no prototype': () => Object.create(null),
  'a message that is a list': () => error({ message: ['name is empty', 'age is negative'] }),
  'fields of the wrong types': () =>
    error({ name: 7, message: { a: 1n }, stack: [], code: Symbol('code'), retryAfter: Number.NaN }),
  'getters that throw': () =>
    Object.defineProperties(
      new Error('odd'),
      Object.fromEntries(FIELDS.split(' ').map((name) => [name, { get: fail }])),
    ),
  'a revoked proxy': revoked,
  'a frozen error': () => Object.freeze(new Error('odd')),
  'an error that is its own cause': circular,
  'twenty thousand causes': deep,
  'an error from another realm': () => runInNewContext('new Error("odd")'),
  'NUL, a lone surrogate and an escape': () => new Error('a\0b\ud800c\x1b[2Jd\r\ne'),
  'a message of 5 MB': () => new Error('x'.repeat(5_000_000)),
  'a look-alike of a Trysail error': () =>
    error({ name: 'RejectedError', code: 'CIRCUIT_OPEN', outcome: 'not-run', retryable: true }),
};

const ours = (code: string, outcome: 'not-run' | 'unknown') => () =>
  new TrysailError(code, { code, outcome });

/** Errors that users' code lets out of another part of Trysail. A catch must not take one for its own. */
export const OTHER_PARTS: Record<string, () => unknown> = {
  'a Refusal': () => new Refusal('no'),
  'a Refusal with the code of a deadlock': () => new Refusal('no', { code: '40P01' }),
  'a UsageError': () => new UsageError('wrong'),
  'an open breaker': () =>
    new RejectedError('open', { code: 'CIRCUIT_OPEN', outcome: 'not-run', retryAfter: 1 }),
  'a stopped part': () => new RejectedError('stopped', { code: 'STOPPED', outcome: 'not-run' }),
  'a timeout': () => new TimeoutError('late', { code: 'TIMEOUT', outcome: 'unknown' }),
  'the code of a lost connection': ours('CONNECTION_LOST', 'unknown'),
  'the code of a lost commit': ours('COMMIT_UNKNOWN', 'unknown'),
  'the code of a database outage': ours('DATABASE_UNAVAILABLE', 'not-run'),
};

export interface Catch {
  /** The place: `'a step'`. */
  name: string;
  /** Has users' code throw `make()` there, and asserts what follows. `odd` is false for `OTHER_PARTS`. */
  play(make: () => unknown, odd: boolean): Promise<void>;
}

/** Gives each place every value. Vitest fails the run on an uncaught error or an unhandled rejection. */
export function describeCatches(places: readonly Catch[]): void {
  describe.for(places.map((place) => [place.name, place] as const))('%s', ([, place]) => {
    test.for(Object.entries({ ...ODD_VALUES, ...OTHER_PARTS }))('throws %s', ([title, make]) =>
      place.play(make, title in ODD_VALUES),
    );
  });
}
