/** What a statement does to the transaction around it. */
export type Control = 'begin' | 'commit' | 'rollback' | 'prepare';

const LEADING = /^(?:[\s;]+|--.*\n|\/\*[\s\S]*?\*\/)*/;
const CONTROL =
  /^(?:(begin|start\s+transaction)|(commit|end)|(abort|rollback(?!\s+(?:(?:work|transaction)\s+)?to\b))|prepare\s+transaction)\b/i;

/** Recognises SQL that opens or ends a transaction, by its first words. */
export function controlOf(sql: string): Control | undefined {
  const match = CONTROL.exec(sql.replace(LEADING, ''));
  if (!match) return undefined;
  if (match[1]) return 'begin';
  if (match[2]) return 'commit';
  return match[3] ? 'rollback' : 'prepare';
}
