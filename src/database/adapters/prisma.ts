import { fieldOf, textOf } from '../../core/thrown.js';
import { type Adapter, hasMethods } from './adapter.js';

interface Prisma {
  $queryRawUnsafe(text: string, ...values: unknown[]): Promise<unknown[]>;
}

export const prisma: Adapter<Prisma> = {
  name: 'a Prisma client',
  advice: 'Pass the tx of $transaction(async (tx) => …).',
  recognises: (handle) => hasMethods(handle, '$queryRawUnsafe', '$executeRawUnsafe'),
  join(tx, outside) {
    if (hasMethods(tx, '$connect')) throw outside();
    return async (text, values) => ({ rows: await tx.$queryRawUnsafe(text, ...values) });
  },
};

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
