import type { Command } from 'commander';
import { producerOption, wholeNumber } from '../arguments.js';
import { print, warn } from '../output.js';
import { currentActor, logger, present, withSession } from '../session.js';

export function addConsole(program: Command): void {
  program
    .command('console')
    .description('serve the web console on this machine, until interrupted')
    .option('-p, --port <port>', 'the port on 127.0.0.1 (default: any free one)', wholeNumber)
    .option('--read-only', 'allow no actions')
    .addOption(producerOption())
    .action(({ port, readOnly }: { port?: number; readOnly?: boolean }, command: Command) =>
      withSession(command, async ({ db, producer }) => {
        const { startConsole } = await import('../../console/start-console.js');
        const served = await startConsole({
          db,
          producer,
          port,
          readOnly,
          actor: currentActor(),
          logger,
        });
        const interrupted = new Promise((resolve) =>
          process.once('SIGINT', resolve).once('SIGTERM', resolve),
        );
        present(command, { url: served.url }, ({ url }) => print(`The console is at ${url}`));
        warn('Whoever has this address can use it. Press Ctrl-C to stop.');
        await interrupted;
        await served.stop();
      }),
    );
}
