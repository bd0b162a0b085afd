import { Readable } from 'node:stream';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { describeIssues } from '../../core/schema.js';
import { show } from '../../core/show.js';
import { validate } from '../../core/validate.js';
import { unusableResponse } from '../errors.js';
import type { Answer } from '../transport/exchange.js';
import type { ResponseType } from '../types.js';

const JSON_TYPE = /^[^;]*[/+]json\s*(?:;|$)/i;
const OTHER_CHARSET = /;\s*charset="?(?!utf-?8)([\w-]+)/i;
const BYTE_ORDER_MARK = 0xfeff;
const UNNAMED = { label: '' };

/** A successful answer's body, in the form that the caller asked for. */
export function readData(
  answer: Answer,
  wanted: ResponseType,
  request: { label: string },
): unknown {
  const { body } = answer;
  if (body instanceof Readable || wanted === 'bytes') return body;
  if (wanted === 'stream') return Readable.from([body], { objectMode: false });
  const type = answer.headers['content-type'] ?? '';
  const text = decodeText(body, type);
  if (wanted === 'text') return text;
  if (text === '') return undefined;
  if (wanted === 'auto' && type !== 'application/json' && !JSON_TYPE.test(type)) return text;
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the body, so it is not passed on.
    throw unusableResponse(
      'INVALID_RESPONSE',
      `The response to ${request.label} (${show(type)}) is not valid JSON. Pass responseType: 'text' to read it as it is.`,
    );
  }
}

/** An error's body as JSON if it is that, or else as text: its status matters more than its form. */
export function readErrorData(answer: Answer): unknown {
  try {
    return readData(answer, 'auto', UNNAMED);
  } catch {
    return readData(answer, 'text', UNNAMED);
  }
}

/** The schema's output for a response's data. */
export async function checkData(
  schema: StandardSchemaV1,
  data: unknown,
  label: string,
): Promise<unknown> {
  let issues: string;
  try {
    const result = await validate(schema, data);
    if (!result.issues) return result.value;
    issues = describeIssues(result.issues);
  } catch (cause) {
    // Passed on as it is, a rejection from a call that the schema made would say "not run".
    throw unusableResponse(
      'SCHEMA_MISMATCH',
      `The schema threw on the response to ${label}.`,
      cause,
    );
  }
  throw unusableResponse(
    'SCHEMA_MISMATCH',
    `The response to ${label} does not match its schema: ${issues}`,
  );
}

function decodeText(bytes: Buffer, type: string): string {
  const charset = OTHER_CHARSET.exec(type)?.[1];
  try {
    if (charset !== undefined) return new TextDecoder(charset).decode(bytes);
  } catch {
    // A charset that nobody knows is read as UTF-8, as browsers do.
  }
  const text = bytes.toString();
  return text.charCodeAt(0) === BYTE_ORDER_MARK ? text.slice(1) : text;
}
