import type { StandardSchemaV1 } from '@standard-schema/spec';

/** States the type of a payload where a Standard Schema could go, and checks nothing at run time. */
export function payload<Data = void>(): StandardSchemaV1<Data> {
  return {
    '~standard': { version: 1, vendor: 'trysail', validate: (value) => ({ value: value as Data }) },
  };
}
