import { fieldOf, textOf } from '../../core/thrown.js';

/** What Prisma calls a socket's failure, with the SQLSTATE that the standard has for it. */
const SOCKET_FAILURES = new Map<unknown, string>([
  ['DatabaseNotReachable', '08001'],
  ['ConnectionClosed', '08006'],
  ['SocketTimeout', '08006'],
]);

/** Prisma drops the driver's error for a `DriverAdapterError`, which a query wraps and a commit does not. */
export function prismaStateOf(error: unknown): string | undefined {
  const inner = fieldOf(error, 'meta', 'driverAdapterError') ?? error;
  if (textOf(inner, 'name') !== 'DriverAdapterError') return undefined;
  return (
    textOf(inner, 'cause', 'originalCode') ?? SOCKET_FAILURES.get(fieldOf(inner, 'cause', 'kind'))
  );
}
