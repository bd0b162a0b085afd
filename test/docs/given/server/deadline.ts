import { httpClient } from 'trysail/http';

// The page only defines a route, so no request is made.
export const analytics = httpClient({ baseUrl: 'http://127.0.0.1' });

export const loadPost = async (id: string, _signal: AbortSignal): Promise<object> => ({ id });

export const teardown = (): Promise<void> => analytics.close();
