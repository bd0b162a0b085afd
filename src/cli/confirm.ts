import { createInterface } from 'node:readline';
import { CommandError } from './exit.js';

/** Asks a person to confirm, and for their reason if they have given none. Returns the reason. */
export async function confirm(question: string, given: string | undefined): Promise<string> {
  if (!process.stdin.isTTY) {
    const message = 'Nothing was changed: there is no terminal to ask. Add --yes and --reason.';
    throw new CommandError(message, 'NOT_CONFIRMED', 'unconfirmed');
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const lines = terminal[Symbol.asyncIterator]();
  // Ctrl-C and Ctrl-D end the lines, which reads as an empty answer.
  async function ask(prompt: string): Promise<string> {
    terminal.setPrompt(prompt);
    terminal.prompt();
    return ((await lines.next()).value ?? '').trim();
  }
  try {
    const isAgreed = /^y(es)?$/i.test(await ask(`${question} [y/N] `));
    const reason = isAgreed && (given ?? (await ask('Reason: ')));
    if (reason) return reason;
    throw new CommandError('Nothing was changed.', 'NOT_CONFIRMED', 'unconfirmed');
  } finally {
    terminal.close();
  }
}
