export { baseUrl, teardown } from './migrating.js';
