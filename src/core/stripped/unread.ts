import type { StandardSchemaV1 } from '@standard-schema/spec';
import { attempt, isContainer, partsOf } from './parts.js';

/** For each object and array of the data, the names that were looked up in it. */
type Reads = Map<unknown, Set<string | symbol>>;

/**
 * Leaves out the fields that the schema never looks at. It compares no outputs, so it holds for a
 * schema that makes class instances, or random defaults.
 */
export async function withoutUnread(schema: StandardSchemaV1, json: string): Promise<string> {
  const data: unknown = JSON.parse(json);
  const reads: Reads = new Map();
  const watched = await attempt(schema, watch(data, reads));
  if (!watched) return json;
  // What the schema passed on as it was is there for the reader to look at.
  partsOf(watched.value);
  const trimmed = JSON.stringify(trim(data, reads));
  return trimmed === json || (await attempt(schema, JSON.parse(trimmed))) ? trimmed : json;
}

/** A copy of the data that notes what is read of it. */
function watch(data: unknown, reads: Reads): unknown {
  if (!isContainer(data)) return data;
  const names = new Set<string | symbol>();
  reads.set(data, names);
  const copy = Array.isArray(data)
    ? data.map((item) => watch(item, reads))
    : Object.fromEntries(Object.entries(data).map(([name, part]) => [name, watch(part, reads)]));
  return new Proxy(copy, {
    get: (target, name) => names.add(name) && Reflect.get(target, name),
    has: (target, name) => names.add(name) && Reflect.has(target, name),
  });
}

function trim(data: unknown, reads: Reads): unknown {
  const names = reads.get(data);
  // One that was not looked into at all may be kept where we cannot see, as in a private field.
  if (!isContainer(data) || !names?.size) return data;
  if (Array.isArray(data)) {
    // A tuple may ignore the items after its last.
    const last = data.findLastIndex((_, index) => names.has('length') || names.has(String(index)));
    return data.slice(0, last + 1).map((item) => trim(item, reads));
  }
  const read = Object.entries(data).filter(([name]) => names.has(name));
  return Object.fromEntries(read.map(([name, part]) => [name, trim(part, reads)]));
}
