import type { StandardSchemaV1 } from '@standard-schema/spec';
import { validate } from '../validate.js';

/** An object or an array. */
export type Container = Record<string, unknown>;

export function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}

/** A value and all that can be reached from it. */
export function partsOf(value: unknown): unknown[] {
  const parts = [value];
  const seen = new Set<unknown>();
  for (const part of parts) {
    if (!isContainer(part) || ArrayBuffer.isView(part) || seen.has(part)) continue;
    seen.add(part);
    const inner = part instanceof Map || part instanceof Set ? part : Object.values(part);
    for (const each of inner) parts.push(each);
  }
  return parts;
}

/** The schema's output for a variant of the data, or `undefined` if it will not have that one. */
export async function attempt(
  schema: StandardSchemaV1,
  data: unknown,
): Promise<{ value: unknown } | undefined> {
  try {
    const result = await validate(schema, data);
    return result.issues ? undefined : result;
  } catch {
    // A transform may well throw on data that lacks a field.
    return undefined;
  }
}
