import type { StandardSchemaV1 } from '@standard-schema/spec';
import { UsageError } from './errors.js';
import { writeJson } from './json.js';
import { describeIssues } from './schema.js';
import { validate } from './validate.js';

/** The largest payload or result of a saga or a job, in bytes of JSON. */
export const MAX_JSON_BYTES = 1_000_000;

type Written = string | undefined;

/** Checks a payload against its schema, if it has one, and writes the output as JSON. It makes no promise unless the schema does. */
export function writePayload(
  schema: StandardSchemaV1 | undefined,
  value: unknown,
  label: string,
): Written | Promise<Written> {
  const checked = schema ? validate(schema, value) : { value };
  return checked instanceof Promise
    ? checked.then((result) => writeChecked(result, label))
    : writeChecked(checked, label);
}

function writeChecked(checked: StandardSchemaV1.Result<unknown>, label: string): Written {
  if (!checked.issues) return writeJson(checked.value, label, MAX_JSON_BYTES);
  throw new UsageError(`${label} does not fit its schema: ${describeIssues(checked.issues)}.`, {
    code: 'INVALID_PAYLOAD',
  });
}
