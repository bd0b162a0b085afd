import { defineStream } from 'trysail/events';
import { z } from 'zod';

/** What analytics publishes, by page id. This definition is all that the two services share. */
export const pageViews = defineStream('page-views', { viewed: z.object({ count: z.number() }) });
