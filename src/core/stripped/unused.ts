import { isDeepStrictEqual } from 'node:util';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { groupBy } from '../group-by.js';
import { attempt, type Container, isContainer, partsOf } from './parts.js';

const MOST_TRIALS = 100;
/** In a longer array, the items' fields of one name are tried together. */
const SHORT_ARRAY = 10;
/** An instance of any other class may differ in a private field, which no comparison sees. */
const COMPARABLE = new Set<unknown>([
  null,
  ...[Object, Array, Date, Map, Set, Uint8Array, Buffer].map((Class) => Class.prototype),
]);

interface Field {
  path: string;
  holder: Container;
  name: string;
  value: unknown;
}

/**
 * Leaves out the fields that the schema reads and then drops, as a union does in a branch that fails.
 * A field goes only if the output is exactly the same without it.
 */
export async function withoutUnused(
  schema: StandardSchemaV1,
  json: string,
  output: unknown,
): Promise<string> {
  const data: unknown = JSON.parse(json);
  const shown = partsOf(output);
  if (!shown.every(isComparable)) return json;
  // A value that is in the output under another name was renamed, which needs no trial.
  const dropped = surplus(partsOf(data), shown);
  const suspects = [...missingFrom(output, data, '')].filter(({ value }) => dropped.has(value));
  const trials = suspects.length > 0 ? [[...groupBy(suspects, 'path').values()]] : [];
  let kept = json;
  for (let count = 0; count < Math.min(trials.length, MOST_TRIALS); count++) {
    const groups = trials[count] as Field[][];
    const fields = groups.flat();
    const before = fields.map(({ holder, name }) => holder[name]);
    for (const { holder, name } of fields) holder[name] = undefined;
    const trimmed = JSON.stringify(data);
    const result = await attempt(schema, JSON.parse(trimmed));
    if (result && isDeepStrictEqual(result.value, output)) {
      kept = trimmed;
      continue;
    }
    for (const [index, { holder, name }] of fields.entries()) holder[name] = before[index];
    const half = Math.floor(groups.length / 2);
    if (half > 0) trials.push(groups.slice(0, half), groups.slice(half));
  }
  return kept;
}

/** The fields of the data that have no namesake at their place in the output. */
function* missingFrom(output: unknown, data: unknown, at: string): Generator<Field> {
  if (!isContainer(data)) return;
  const isList = Array.isArray(data);
  for (const [name, value] of Object.entries(data)) {
    const path = isList && data.length > SHORT_ARRAY ? at : `${at}/${name}`;
    const isThere = isContainer(output) && Object.hasOwn(output, name);
    if (!isThere && !isList) yield { path, holder: data, name, value };
    yield* missingFrom(isThere ? output[name] : undefined, value, path);
  }
}

/** The values that are in `given` more often than in `shown`. */
function surplus(given: unknown[], shown: unknown[]): Set<unknown> {
  const counts = new Map<unknown, number>();
  for (const value of given) counts.set(value, (counts.get(value) ?? 0) + 1);
  for (const value of shown) counts.set(value, (counts.get(value) ?? 0) - 1);
  return new Set(given.filter((value) => (counts.get(value) ?? 0) > 0));
}

function isComparable(part: unknown): boolean {
  return !isContainer(part) || COMPARABLE.has(Object.getPrototypeOf(part));
}
