import { createRequire } from 'node:module';
import { Command } from 'commander';
import { printableLines } from '../admin/wording.js';
import { addConsole } from './commands/console.js';
import { addEvents } from './commands/events.js';
import { addHistory } from './commands/history.js';
import { addJobs } from './commands/jobs.js';
import { addMigrate } from './commands/migrate.js';
import { addSagas } from './commands/sagas.js';
import { addStatus } from './commands/status.js';
import { withoutSecrets } from './secrets.js';

const EXIT_CODES = `
Exit codes:
  0 done   1 failed   2 wrong usage   3 status found a problem
  4 nothing matched   5 database unreachable   6 not confirmed`;

/** The whole command tree. It loads no database code until a command needs it. */
export function buildProgram(): Command {
  const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
  const program = new Command('trysail')
    .description('See what is failing in the events, sagas and jobs of a service, and mend it.')
    .version(version)
    .option(
      '-d, --database <url>',
      'a postgres:// URL, or an embedded directory (default: $DATABASE_URL)',
    )
    .option('--json', 'print JSON, for scripts')
    .addHelpText('after', EXIT_CODES)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(printableLines(withoutSecrets(text))) })
    .showHelpAfterError('Add --help to see what it takes.')
    .exitOverride();
  for (const add of [addStatus, addEvents, addSagas, addJobs, addHistory, addMigrate, addConsole])
    add(program);
  return program;
}
