export const SMALL = {
  id: 17,
  title: 'Keeping calls correct',
  views: 1234,
  tags: ['http', 'retry'],
};
/** About 1 MB as JSON. */
export const LARGE = { ...SMALL, text: 'All work and no play. '.repeat(48_000) };

/** One request, which must come back with `SMALL`'s id. */
export interface Work {
  path: string;
  json?: object;
}

export const WORK = {
  get: { path: '/small' },
  post: { path: '/echo', json: SMALL },
  large: { path: '/large' },
} satisfies Record<string, Work>;

export const CALLERS = 50;
