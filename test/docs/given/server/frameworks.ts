import { Server } from 'node:net';
import { memoryStore } from 'trysail';

export const store = memoryStore();
export const port = 0;
export const bankUrl = 'http://127.0.0.1:1';
export const userIdOf = (_request: object): string => 'alice';

// The snippets listen as a service would. Their servers must not keep this process alive.
const { listen } = Server.prototype as { listen: (...given: unknown[]) => Server };
Server.prototype.listen = function (this: Server, ...given: unknown[]) {
  return listen.apply(this, given).once('listening', () => this.unref());
};
