import { startLoop } from '../../../background/loop.js';
import type { Closable } from '../driver.js';
import { Connection } from './connection.js';
import type { RabbitmqSettings } from './options.js';

/** A connection that is replaced whenever it ends. */
export interface KeptConnection<Prepared> extends Required<Closable> {
  /** What was set up on the connection, or `undefined` between two. */
  current(): Prepared | undefined;
}

interface KeepOptions<Prepared> {
  name: string;
  heartbeat: number;
  /** Sets up each new connection. To start again, destroy it. */
  prepare(connection: Connection): Promise<Prepared>;
  onLost(error: unknown): void;
}

/** Rejects if the first connection fails, and after that reconnects for ever. */
export async function keepConnected<Prepared>(
  settings: RabbitmqSettings,
  options: KeepOptions<Prepared>,
): Promise<KeptConnection<Prepared>> {
  let latest: Connection | undefined;
  let closing = false;

  async function connect(): Promise<{ connection: Connection; prepared: Prepared }> {
    const connection = await Connection.open(settings, options.heartbeat);
    latest = connection;
    try {
      if (closing) throw new Error('the broker is closing');
      return { connection, prepared: await options.prepare(connection) };
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  let current = await connect();
  let reported: Connection | undefined;
  const loop = startLoop({
    name: options.name,
    async run(signal) {
      await current.connection.ended;
      if (closing) return false;
      if (reported !== current.connection) options.onLost(current.connection.failure);
      reported = current.connection;
      current = await connect().catch((error: unknown) =>
        Promise.reject(closing ? signal.reason : error),
      );
      return false;
    },
    // A connection that ends as soon as it is made is not made again at full speed.
    interval: 100,
    clock: settings.clock,
    logger: settings.logger,
  });

  return {
    current: () => (current.connection.failure ? undefined : current.prepared),
    async close() {
      closing = true;
      await Promise.all([loop.stop(), latest?.close()]);
    },
    destroy() {
      closing = true;
      latest?.destroy(new Error('the broker is closing'));
    },
  };
}
