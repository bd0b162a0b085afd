import { createHash } from 'node:crypto';
import type { Statement } from './types.js';

export interface StatementOptions {
  /**
   * Says that running it outside its transaction would do no harm, as with a read or a lock. At the
   * start of a transaction it is then sent with BEGIN, which saves a round trip. Default: false.
   */
  harmless?: boolean;
}

/**
 * Marks SQL to be prepared: parsed and planned once for each connection. Make it once, outside the
 * code that runs it. It holds a single statement.
 */
export function statement(text: string, options: StatementOptions = {}): Statement {
  // Named by its text, so that a name on a pooler's shared connection can never mean other SQL.
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 24);
  return { name: `trysail_${digest}`, text, harmless: options.harmless };
}
