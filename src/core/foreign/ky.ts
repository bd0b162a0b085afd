import type { Earlier } from '../answer.js';
import { fieldOf, textOf } from '../thrown.js';
import { isResponse } from './fetch.js';
import { hasKey, ifResendsUnseen, isWriteMethod, type Reader, unlessRead } from './report.js';

/** ky. Its error shows whether it was allowed to retry, but not whether it did. */
export const readKy: Reader = (error) => {
  const response = fieldOf(error, 'response');
  const retried = fieldOf(error, 'options', 'retry', 'methods');
  if (!isResponse(response) || !Array.isArray(retried)) return undefined;
  const method = textOf(error, 'request', 'method')?.toLowerCase();
  const { status, headers, redirected } = response;
  let earlier: Earlier = 'none';
  if (redirected) earlier = unlessRead(method, 'redirected');
  else if (retried.includes(method) && fieldOf(error, 'options', 'retry', 'limit') !== 0) {
    earlier = unlessRead(method, ifResendsUnseen(status));
  }
  return {
    status,
    headers,
    earlier,
    isWrite: isWriteMethod(method),
    sharesKey: hasKey(fieldOf(error, 'request', 'headers')),
  };
};
