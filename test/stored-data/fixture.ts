import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import type { OutgoingMessage } from 'trysail/events';
import { schemasOf } from '../../src/admin/features.js';

/** A Redis string in base 64, or a hash. */
export type RedisValue = string | Record<string, string>;

/** What a released version left outside the database. */
export interface Remains {
  /** When it was made, by the clock of the sagas' workers. */
  madeAt: string;
  /** The digest of each migration, by feature. */
  migrations: Record<string, string[]>;
  /** Messages that a broker had yet to deliver. */
  messages: OutgoingMessage[];
  redis: Record<string, RedisValue>;
}

export const FIXTURES = new URL('versions/', import.meta.url);

export function readFixtures(): (Remains & { version: string; dump: string })[] {
  const read = (path: string): string => readFileSync(new URL(path, FIXTURES), 'utf8');
  return readdirSync(FIXTURES).map((version) => ({
    version,
    dump: read(`${version}/database.sql`),
    ...JSON.parse(read(`${version}/remains.json`)),
  }));
}

export function migrationDigests(): Remains['migrations'] {
  const digest = (sql: string): string => createHash('sha256').update(sql).digest('hex');
  return Object.fromEntries(
    schemasOf().map(({ feature, migrations }) => [feature, migrations.map(digest)]),
  );
}
