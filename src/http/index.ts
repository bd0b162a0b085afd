export { type HttpClient, httpClient } from './client.js';
export { type HttpClientDefaults, type HttpClients, httpClients } from './clients.js';
export { HttpError, RequestError } from './errors.js';
export type { HttpClientOptions } from './options.js';
export type * from './types.js';
