import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isContainer } from './stripped/parts.js';
import { withoutUnread } from './stripped/unread.js';
import { withoutUnused } from './stripped/unused.js';

/**
 * The JSON to store for data that has passed its schema with this `output`: the input, less the fields
 * that the schema strips. The output itself will not do, as readers run the schema again, and a
 * transform would then be applied twice.
 */
export async function withoutStripped(
  schema: StandardSchemaV1,
  json: string | null,
  output: unknown,
): Promise<string | null> {
  if (json === null || schema['~standard'].vendor === 'trysail') return json;
  // Parsed afresh, since a schema may have changed the copy that it was given.
  const data: unknown = JSON.parse(json);
  if (!isContainer(data) || survives(data, output)) return json;
  return withoutUnused(schema, await withoutUnread(schema, json), output);
}

/** Whether all of the data is in the output, unchanged and in its place. */
function survives(data: unknown, output: unknown): boolean {
  if (!isContainer(data)) return data === (output instanceof Date ? output.toJSON() : output);
  if (!isContainer(output)) return false;
  return Object.keys(data).every(
    (name) => Object.hasOwn(output, name) && survives(data[name], output[name]),
  );
}
