/** Where background errors go. A pino logger fits as it is. */
export interface Logger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  /** The error itself is in `fields.err`, where pino looks for it. */
  error(fields: object, message: string): void;
}

const shields = new WeakMap<Logger, Logger>();

/** The same logger, but for its failures: it is the last place to report to, so they are dropped. */
export function shielded(logger: Logger): Logger {
  const known = shields.get(logger);
  if (known) return known;
  const at = (level: keyof Logger) => (fields: object, message: string) =>
    void new Promise((resolve) => resolve(logger[level](fields, message))).catch(() => {});
  const shield = { info: at('info'), warn: at('warn'), error: at('error') };
  shields.set(logger, shield).set(shield, shield);
  return shield;
}

/** The default logger. Messages are fixed text; users' values go in the fields, which print escaped. */
export const consoleLogger: Logger = shielded({
  info: (fields, message) => console.info('trysail: %s', message, fields),
  warn: (fields, message) => console.warn('trysail: %s', message, fields),
  error: (fields, message) => console.error('trysail: %s', message, fields),
});

/** True of the 1st, 2nd, 4th, 8th… failure in a row, so that a long outage cannot flood the log. */
export function isWorthLogging(failures: number): boolean {
  return Number.isInteger(Math.log2(failures));
}
