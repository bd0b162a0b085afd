/** Where background errors go. A pino logger fits as it is. */
export interface Logger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  /** The error itself is in `fields.err`, where pino looks for it. */
  error(fields: object, message: string): void;
}

/** The default logger. Messages are fixed text; users' values go in the fields, which print escaped. */
export const consoleLogger: Logger = {
  info: (fields, message) => console.info('trysail: %s', message, fields),
  warn: (fields, message) => console.warn('trysail: %s', message, fields),
  error: (fields, message) => console.error('trysail: %s', message, fields),
};
