import { type Outcome, stackless, TrysailError } from './errors.js';

/** A copy of an error, of the same class and with the same fields, that has another outcome. */
export function restate(error: TrysailError, outcome: Outcome): TrysailError {
  const copy = stackless(TrysailError, error.message, { code: error.code, outcome });
  const fields: PropertyDescriptorMap = {};
  // A subclass's getters and methods may read private fields, which only the original has.
  for (
    let from: object = error;
    from !== TrysailError.prototype;
    from = Object.getPrototypeOf(from)
  ) {
    for (const [name, field] of Object.entries(Object.getOwnPropertyDescriptors(from))) {
      if (Object.hasOwn(fields, name) || name === 'constructor') continue;
      const { value, enumerable = false } = field;
      const read = typeof value === 'function' && from !== error ? value.bind(error) : value;
      const access = field.get ? { get: field.get.bind(error) } : { value: read, writable: true };
      fields[name] = { ...access, enumerable, configurable: true };
    }
  }
  fields.outcome = { value: outcome, writable: true, enumerable: true, configurable: true };
  return Object.setPrototypeOf(Object.defineProperties(copy, fields), Object.getPrototypeOf(error));
}
