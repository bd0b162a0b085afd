import type { StandardSchemaV1 } from '@standard-schema/spec';
import { UsageError } from './errors.js';
import { isThenable } from './guard.js';
import { show } from './show.js';

type Result = StandardSchemaV1.Result<unknown>;

/** Runs a schema, with no promise unless it makes one. An answer that means nothing throws. */
export function validate(schema: StandardSchemaV1, value: unknown): Result | Promise<Result> {
  const answer: unknown = schema['~standard'].validate(value);
  return isThenable(answer) ? Promise.resolve(answer).then(toResult) : toResult(answer);
}

function toResult(answer: unknown): Result {
  if (typeof answer === 'object' && answer !== null) {
    const { issues } = answer as Result;
    if (issues ? Array.isArray(issues) : 'value' in answer) return answer as Result;
  }
  throw new UsageError(`A schema must answer with { value } or { issues }, not ${show(answer)}.`);
}
