import { defineStream, payload } from 'trysail/events';

export { broker, db, teardown } from './events.js';

export const posts = defineStream('posts', { viewed: payload(), deleted: payload() });
export const fetchPosts = async () => [{ id: 'post-1', sequence: 12, views: 12 }];
