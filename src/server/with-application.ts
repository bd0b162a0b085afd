import type { GracefulShutdownOptions } from './shutdown/index.js';

/**
 * Adds a framework's application to what a shutdown closes, so that its own hooks run: first, or
 * wherever the user has listed it.
 */
export function withApplication(
  options: GracefulShutdownOptions | undefined,
  application: object,
  closeIt: () => unknown,
): GracefulShutdownOptions | undefined {
  const listed = options?.close ?? [];
  // Anything but a list is left for the check of the options to name.
  if (!Array.isArray(listed)) return options;
  const things = listed.includes(application) ? listed : [application, ...listed];
  return { ...options, close: things.map((thing) => (thing === application ? closeIt : thing)) };
}
