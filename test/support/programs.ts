import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** The programs that tests need, each with the file that shows it is there and its Debian package. */
export const PROGRAMS = {
  postgres: { file: 'initdb', debian: 'postgresql' },
  pgbouncer: { file: 'pgbouncer', debian: 'pgbouncer' },
  redis: { file: 'redis-server', debian: 'redis-server' },
  nats: { file: 'nats-server', debian: 'nats-server' },
  rabbitmq: { file: 'rabbitmq-server', debian: 'rabbitmq-server' },
  chromium: { file: 'chromium', debian: 'chromium' },
  promtool: { file: 'promtool', debian: 'prometheus' },
} as const;

export type Program = keyof typeof PROGRAMS;

const POSTGRES_VERSIONS = '/usr/lib/postgresql';

function directories(): string[] {
  const versions = existsSync(POSTGRES_VERSIONS) ? readdirSync(POSTGRES_VERSIONS) : [];
  return [
    // Debian's rabbitmq-server on the PATH is a wrapper that runs the system's own broker.
    '/usr/lib/rabbitmq/bin',
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    ...versions
      .sort((left, right) => Number(right) - Number(left))
      .map((version) => join(POSTGRES_VERSIONS, version, 'bin')),
  ];
}

/** The path of a program, if it is installed. `TRYSAIL_WITHOUT=nats,redis` makes some count as missing. */
export function findProgram(program: Program): string | undefined {
  if (isSetAside(program)) return undefined;
  return directories()
    .map((directory) => join(directory, PROGRAMS[program].file))
    .find((path) => existsSync(path));
}

export function isSetAside(program: Program): boolean {
  return (process.env.TRYSAIL_WITHOUT ?? '').split(',').includes(program);
}

/** The path of a program, or an error with its install line. */
export function programPath(program: Program): string {
  const path = findProgram(program);
  if (path) return path;
  throw new Error(`${program} is not installed. Run: ${installLine([program])}`);
}

export function installLine(programs: readonly Program[]): string {
  return `sudo apt-get install ${programs.map((program) => PROGRAMS[program].debian).join(' ')}`;
}

/** Whether a missing program is a failure. */
export function isCi(): boolean {
  return ['true', '1'].includes(process.env.CI ?? '');
}
