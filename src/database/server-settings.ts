import { UsageError } from '../core/errors.js';
import type { Connection } from './connection.js';
import { own } from './parsers.js';
import type { Queryable } from './types.js';

const OLDEST_SERVER = 14;

const NAMES = [
  'server_version_num',
  'server_encoding',
  'client_encoding',
  'array_nulls',
  'datestyle',
  'extra_float_digits',
  'idle_session_timeout',
  'synchronous_commit',
  'transaction_isolation',
  'transaction_read_only',
] as const;

/** What the server, the database, the role and the pool's own set-up have made of a session. */
type ServerSettings = Record<(typeof NAMES)[number] | 'pid', string>;

const COLUMNS = NAMES.map((name) => `current_setting('${name}', true) as ${name}`).join(', ');

const READ_SETTINGS = own(`select pg_backend_pid()::text as pid, ${COLUMNS}`);

/** Has this transaction's commit wait for the disk. A stricter setting stays as it is. */
export const SYNC_COMMIT = `select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`;

/** Learns how a new connection is set up. A `borrowed` one is the user's, and is left as it is. */
export async function inspect(connection: Connection, borrowed: boolean): Promise<void> {
  const found: ServerSettings = (await connection.send({ text: READ_SETTINGS })).rows[0];
  connection.readOnly = found.transaction_read_only === 'on';
  connection.readsCommitted = found.transaction_isolation === 'read committed';
  connection.syncsCommits = found.synchronous_commit !== 'off';
  // A pooler makes up the process id that it gives at login.
  if (Number(found.pid) === connection.client.processID) connection.backend = Number(found.pid);
  if (!borrowed) await adjustSession(connection, found);
}

/** Changes what would get in the way, in a session that is Trysail's alone. */
async function adjustSession(connection: Connection, found: ServerSettings): Promise<void> {
  // PgBouncer carries this setting from one server connection to the next.
  if (!readsDates(found)) await connection.send({ text: 'set datestyle = iso' });
  // It does not carry the others.
  if (connection.backend === undefined) return;
  if (found.array_nulls === 'off') await connection.send({ text: 'set array_nulls = on' });
  // The pool closes what it does not need. If the server did, a query could meet the closing.
  if (Number.parseInt(found.idle_session_timeout, 10) > 0) {
    await connection.send({ text: 'set idle_session_timeout = 0' });
  }
}

/** Refuses a server, or a setting, that would spoil what Trysail stores or reads. */
export async function checkServer(db: Queryable): Promise<void> {
  const { rows } = await db.query<ServerSettings>(READ_SETTINGS);
  const need = unmetNeed(rows[0] as ServerSettings);
  if (need) throw new UsageError(`Trysail needs ${need}`, { code: 'UNSUPPORTED_SERVER' });
}

function unmetNeed(found: ServerSettings): string | undefined {
  const major = Math.floor(Number(found.server_version_num) / 10_000);
  if (major < OLDEST_SERVER) return `PostgreSQL ${OLDEST_SERVER} or later, and this is ${major}.`;
  if (found.server_encoding !== 'UTF8') {
    return `a UTF8 database, and this one is ${found.server_encoding}, where one character in a key or an event could stop all work. Create it with: encoding 'UTF8' template template0.`;
  }
  if (found.client_encoding !== 'UTF8') {
    return `client_encoding = UTF8, which is all that pg reads and writes, and the pool sets it to ${found.client_encoding}.`;
  }
  if (!readsDates(found)) {
    return `DateStyle = ISO, which is all that pg reads, and it is ${found.datestyle}. Give your pool options: '-c datestyle=ISO'.`;
  }
  if (found.array_nulls === 'off') {
    return 'array_nulls = on, without which pg cannot send a null in an array. Reset it for this role.';
  }
  if (Number(found.extra_float_digits) < 0) {
    return `extra_float_digits of 0 or more, and it is ${found.extra_float_digits}, which rounds counts and times. Reset it for this role.`;
  }
  return undefined;
}

const readsDates = ({ datestyle }: ServerSettings): boolean => datestyle.startsWith('ISO');
