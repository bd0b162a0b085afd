import type { Earlier } from '../answer.js';
import { fieldOf } from '../thrown.js';
import { hasKey, isWriteMethod, type Reader, unlessRead } from './report.js';

/** axios. It follows redirects, and resends only with a plug-in. */
export const readAxios: Reader = (error) => {
  if (fieldOf(error, 'isAxiosError') !== true) return undefined;
  return {
    status: fieldOf(error, 'response', 'status'),
    headers: fieldOf(error, 'response', 'headers'),
    body: fieldOf(error, 'response', 'data'),
    isWrite: isWriteMethod(fieldOf(error, 'config', 'method')),
    sharesKey: hasKey(fieldOf(error, 'config', 'headers')),
    earlier: earlierOf(fieldOf(error, 'config'), fieldOf(error, 'request')),
  };
};

function earlierOf(config: unknown, request: unknown): Earlier {
  const method = fieldOf(config, 'method');
  if (fieldOf(config, 'axios-retry', 'retryCount')) return unlessRead(method, 'resent');
  // Only the default adapter counts redirects. With another, there is no telling.
  const redirects = fieldOf(fieldOf(request, '_redirectable') ?? request, '_redirectCount');
  const direct = request === undefined || redirects === 0 || fieldOf(config, 'maxRedirects') === 0;
  return direct ? 'none' : unlessRead(method, 'redirected');
}
