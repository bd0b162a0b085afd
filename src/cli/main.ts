#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, reportFailure } from './exit.js';
import { buildProgram } from './program.js';

// A reader such as `head` may leave early. The command goes on, as it may be half-way through an action.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

const program = buildProgram();
program.parseAsync().catch((error: unknown) => {
  // Commander has already printed its own errors, and the help.
  if (error instanceof CommanderError)
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else process.exitCode = reportFailure(error, program.opts().json === true);
});
