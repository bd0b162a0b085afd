import { UsageError } from '../core/errors.js';
import { fieldOf } from '../core/thrown.js';
import { ASK_READ_ONLY, READ_ONLY_TRANSACTION } from './connection.js';
import { DatabaseError, sqlStateOf } from './errors.js';
import type { PooledConnection } from './pooled-connection.js';

/** Gives back the connection of a failed `db.query` with no transaction open, and returns the error to throw. */
export async function recoverFrom(error: unknown, connection: PooledConnection): Promise<unknown> {
  const lost = connection.broken !== undefined && !sqlStateOf(error) && !endedWhileIdle(error);
  // An error arrives ahead of the session's state, which one more query waits for.
  const text = sqlStateOf(error) === READ_ONLY_TRANSACTION ? ASK_READ_ONLY : '';
  await connection.send({ text }).catch(() => {});
  const explained = lost ? connectionLost(error) : connection.explain(error);
  if (connection.idle) connection.release();
  else connection.discard(error);
  return explained;
}

/** The server's `idle_session_timeout` ends a session only before it has read the next query. */
function endedWhileIdle(error: unknown): boolean {
  return sqlStateOf(fieldOf(error, 'cause')) === '57P05';
}

/** The error for a `db.query` that began a transaction. */
export function leftOpen(): UsageError {
  return new UsageError(
    'db.query left a transaction open, and it was rolled back: each query may use another connection. Use db.transaction().',
    { code: 'INVALID_QUERY' },
  );
}

function connectionLost(cause: unknown): DatabaseError {
  return new DatabaseError(
    'The connection to the database was lost during a query. If the query writes, it may have committed.',
    { code: 'CONNECTION_LOST', outcome: 'unknown', cause },
  );
}
