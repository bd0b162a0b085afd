import type { StandardSchemaV1 } from '@standard-schema/spec';

const MOST_ISSUES = 5;

/** Whether a value is a Standard Schema, as Zod, Valibot and ArkType make. */
export function isSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as StandardSchemaV1 | undefined)?.['~standard']?.validate === 'function';
}

/** A schema's complaints as one line: `amount: expected a number; to: required`. */
export function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const described = issues.slice(0, MOST_ISSUES).map(({ path, message }) => {
    const keys = path?.map((part) => String(typeof part === 'object' ? part.key : part));
    return keys?.length ? `${keys.join('.')}: ${message}` : message;
  });
  if (issues.length > MOST_ISSUES) described.push(`and ${issues.length - MOST_ISSUES} more`);
  return described.join('; ');
}
