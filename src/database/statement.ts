import { createHash } from 'node:crypto';
import type { Statement } from './types.js';

/**
 * Marks SQL to be prepared: parsed and planned once for each connection. Make it once, outside the
 * code that runs it. It holds a single statement.
 */
export function statement(text: string): Statement {
  // Named by its text, so that a name on a pooler's shared connection can never mean other SQL.
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 24);
  return { name: `trysail_${digest}`, text };
}
