// Starts a server, freezes it, and waits to be killed.
import { startPostgres } from '../postgres.js';
import { processTree } from '../processes.js';

const server = await startPostgres();
server.freeze();
process.send?.({ directory: server.directory, processes: processTree(process.pid) });
process.on('message', () => {});
