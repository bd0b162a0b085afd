import type { Earlier } from '../answer.js';
import { fieldOf } from '../thrown.js';
import { hasKey, isWriteMethod, type Reader, unlessRead } from './report.js';

/** got. It counts both its redirects and its retries. */
export const readGot: Reader = (error) => {
  const redirects = fieldOf(error, 'request', 'redirectUrls');
  const retries = fieldOf(error, 'request', 'retryCount');
  if (!Array.isArray(redirects) || typeof retries !== 'number') return undefined;
  let earlier: Earlier = 'none';
  // A redirect overwrites the method, so a GET here may have begun as a POST.
  if (redirects.length > 0) earlier = 'redirected';
  else if (retries > 0) earlier = unlessRead(fieldOf(error, 'options', 'method'), 'resent');
  return {
    status: fieldOf(error, 'response', 'statusCode'),
    headers: fieldOf(error, 'response', 'headers'),
    body: fieldOf(error, 'response', 'body'),
    isWrite: isWriteMethod(fieldOf(error, 'options', 'method')),
    sharesKey: hasKey(fieldOf(error, 'options', 'headers')),
    earlier,
  };
};
