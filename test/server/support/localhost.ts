import dns from 'node:dns';
import { type AddressInfo, isIP } from 'node:net';
import { vi } from 'vitest';

interface Application {
  listen(options: { port: number; host: string }): Promise<string>;
  addresses(): unknown[];
}

/** Has Fastify listen at two addresses of `localhost`, and returns their URLs. */
export async function listenTwice(app: Application): Promise<string[]> {
  // Not every machine has two addresses for localhost, or the IPv6 one to listen on.
  const second = process.platform === 'linux' ? '127.0.0.2' : '::1';
  const { lookup } = dns as { lookup: (...given: any[]) => void };
  const addresses = [
    { address: '127.0.0.1', family: 4 },
    { address: second, family: isIP(second) },
  ];
  const stub = vi
    .spyOn(dns, 'lookup')
    .mockImplementation(((host: string, options: any, done: any) =>
      host === 'localhost' && options?.all
        ? done(null, addresses)
        : lookup(host, options, done)) as never);
  await app.listen({ port: 0, host: 'localhost' }).finally(() => stub.mockRestore());
  return (app.addresses() as AddressInfo[]).map(
    ({ address, family, port }) => `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`,
  );
}
