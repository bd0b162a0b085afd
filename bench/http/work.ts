import { padding, SCALE } from '../size.js';

const POST = { id: 17, title: 'Keeping calls correct', views: 1234, tags: ['http', 'retry'] };
export const SMALL = { ...POST, ...padding(750) };
/** About 1 MB as JSON. Half of the larger one is nested data. */
export const large = (): object => ({
  ...POST,
  text: 'All work and no play. '.repeat(48_000 * Math.ceil(SCALE / 2)),
  ...padding(5_000_000),
});

/** One request, which must come back with `SMALL`'s id. */
export interface Work {
  path: string;
  json?: object;
  callers: number;
}

export const WORK = {
  get: () => ({ path: '/small', callers: 50 * SCALE }),
  post: () => ({ path: '/echo', json: SMALL, callers: 50 * SCALE }),
  large: () => ({ path: '/large', callers: 5 }),
  upload: () => ({ path: '/small', json: large(), callers: 5 }),
} satisfies Record<string, () => Work>;

/** Trysail's default, which every contender is given. */
export const CONNECTIONS = 100;
