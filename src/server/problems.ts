import type { Middleware } from './middleware.js';

/** Does nothing of its own: the default answers come with the adapter's watch on each response. */
export const problems: Middleware<unknown, object> = {
  handle: (exchange) => exchange.next(),
  controls: {},
};
