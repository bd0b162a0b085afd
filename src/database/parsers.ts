import type { CustomTypesConfig } from 'pg';

type Parse = (text: string) => unknown;

const MARK = '/* trysail */';
const OWN = /\strysail\.|^\/\* trysail \*\//;

/** Whether Trysail wrote this SQL: it names one of Trysail's tables, or was passed through `own`. */
export const isOwn = (sql: string): boolean => OWN.test(sql);

/** Whether it is Trysail's own, and reads or writes rows. Other statements may not run in a transaction. */
export const isOwnQuery = (sql: string): boolean =>
  OWN.test(sql) && /^\s*(select|insert|update|delete|with)\b/.test(sql);

/** Marks SQL of Trysail's that names none of its tables, such as a query of the catalogs. */
export const own = (sql: string): string => `${MARK} ${sql}`;

const asText: Parse = (text) => text;

/** Reads a `timestamptz` in the ISO style, such as `2026-03-04 05:06:07.089123+05:30`. */
function parseTimestamp(text: string): Date | number {
  const [, year, day, time, hours, minutes = ':00'] =
    /^(\d+)(\S+) ([\d:.]+)([+-]\d\d)(:\d\d)?/.exec(text) ?? [];
  if (year === undefined) return Number(text.replace('infinity', 'Infinity'));
  return new Date(`+${year.padStart(6, '0')}${day}T${time}${hours}${minutes}`);
}

/** Reads either `bytea_output`. */
function parseBytes(text: string): Buffer {
  if (text.startsWith('\\x')) return Buffer.from(text.slice(2), 'hex');
  const unescape = (_: string, octal?: string): string =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : '\\';
  return Buffer.from(text.replace(/\\(?:(\d{3})|\\)/g, unescape), 'latin1');
}

/** Reads an array of one dimension. */
const listOf =
  (parse: Parse): Parse =>
  (text) =>
    Array.from(text.matchAll(/"((?:[^"\\]|\\.)*)"|[^{},]+/gs), ([bare, quoted]) =>
      bare === 'NULL' ? null : parse(quoted?.replace(/\\(.)/gs, '$1') ?? bare),
    );

/** Each type's number and its array's, with what `pg` makes of it by default. */
const TYPES: [number, number, Parse][] = [
  [16, 1000, (text) => text === 't'], // boolean
  [17, 1001, parseBytes], // bytea
  [19, 1003, asText], // name
  [20, 1016, asText], // bigint
  [21, 1005, Number], // smallint
  [23, 1007, Number], // integer
  [25, 1009, asText], // text
  [114, 199, JSON.parse], // json
  [701, 1022, Number], // float8
  [1184, 1185, parseTimestamp], // timestamptz
  [1700, 1231, asText], // numeric
  [2950, 2951, asText], // uuid
  [3802, 3807, JSON.parse], // jsonb
];

const PARSERS = new Map(
  TYPES.flatMap(([type, array, parse]) => [
    [type, parse],
    [array, listOf(parse)],
  ]),
);

/**
 * The parsers for Trysail's own SQL. `pg`'s are shared by the whole process, where anyone may have
 * replaced them. A type that Trysail does not use is left to `others`.
 */
export function ownParsers(others: CustomTypesConfig): CustomTypesConfig {
  const getTypeParser = (type: number): unknown => PARSERS.get(type) ?? others.getTypeParser(type);
  return { getTypeParser } as CustomTypesConfig;
}

/** Sends a query whose rows must come as text. A client made with `binary` overrules each query. */
export function withTextRows<Result>(client: { binary?: boolean }, send: () => Result): Result {
  if (!client.binary) return send();
  client.binary = false;
  try {
    return send();
  } finally {
    client.binary = true;
  }
}
