import type { Call, Logger } from 'trysail';

export const never = (): Promise<never> => new Promise(() => {});

export const failing =
  (error: unknown = new Error('boom')) =>
  (): Promise<never> =>
    Promise.reject(error);

/** An error shaped as axios shapes a response. */
export const httpError = (status: number, headers: Record<string, string> = {}) =>
  Object.assign(new Error(`status ${status}`), { response: { status, headers } });

export const connectionRefused = () =>
  Object.assign(new Error('connect'), { code: 'ECONNREFUSED' });

/** An action whose every run stays open until the test ends it. */
export function held<Value = unknown>() {
  const runs: { call: Call; resolve(value: Value): void; reject(error: unknown): void }[] = [];
  const action = (call: Call) =>
    new Promise<Value>((resolve, reject) => runs.push({ call, resolve, reject }));
  return { action, runs, run: (index: number) => runs[index]! };
}

/** An action that throws each error in turn, and then returns `'ok'`. */
export function failingWith(...errors: unknown[]) {
  const calls: Call[] = [];
  const action = async (call: Call) => {
    if (calls.push(call) <= errors.length) throw errors[calls.length - 1];
    return 'ok';
  };
  return { action, calls };
}

export function recordingLogger() {
  const entries: Record<string, unknown>[] = [];
  const record = (fields: object, message: string) => void entries.push({ ...fields, message });
  return { entries, info: record, warn: record, error: record } satisfies Logger & {
    entries: unknown;
  };
}

/** Lets a test ask whether a promise has ended, without waiting for it. */
export function track<Value>(promise: Promise<Value>) {
  const state: { done: boolean; value?: Value; error?: unknown } = { done: false };
  promise.then(
    (value) => Object.assign(state, { done: true, value }),
    (error) => Object.assign(state, { done: true, error }),
  );
  return state;
}
