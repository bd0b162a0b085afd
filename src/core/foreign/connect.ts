import { fieldOf, textOf } from '../thrown.js';
import { reportOfCode } from './grpc.js';
import type { Reader } from './report.js';

/** Connect, which has gRPC's status codes. */
export const readConnect: Reader = (error) => {
  const code = fieldOf(error, 'code');
  const metadata = fieldOf(error, 'metadata') as Headers;
  if (typeof code !== 'number' || textOf(error, 'rawMessage') === undefined) return undefined;
  // The client gives its own failures these codes too, such as InvalidArgument for a reply that was
  // cut short. Only the server's come with headers.
  const isAnswer = fieldOf(error, 'cause') === undefined && !metadata.keys().next().done;
  return isAnswer ? reportOfCode(code, metadata) : { earlier: 'none' };
};
