import type { Attempt } from '../core/attempt.js';
import { UsageError } from '../core/errors.js';
import { isOurs, withOutcome } from '../core/outcome.js';
import { show } from '../core/show.js';
import { fieldOf } from '../core/thrown.js';
import { hookFailed, untilAbort } from './hooks.js';
import { addHeaders, type Outgoing } from './request/headers.js';
import type { AttemptInfo, HttpResponse, Interceptor } from './types.js';

/** Makes one attempt inside its interceptors, outermost first. It is sent once at most, whatever they do. */
export async function intercepted(
  interceptors: readonly Interceptor[],
  info: AttemptInfo,
  call: Attempt,
  send: (added: Outgoing) => Promise<HttpResponse>,
): Promise<HttpResponse> {
  let state: 'ready' | 'sent' | 'over' = 'ready';
  let failure: { error: unknown } | undefined;
  const through = async (index: number, added: Outgoing): Promise<HttpResponse> => {
    const interceptor = interceptors[index];
    if (interceptor) {
      const next = (more?: Record<string, string>): Promise<HttpResponse> => {
        const response = through(index + 1, addHeaders({ ...added }, more));
        // An interceptor that drops this promise must not bring the process down.
        response.catch(() => {});
        return response;
      };
      return checked(await interceptor(info, next));
    }
    if (state !== 'ready')
      throw new UsageError('An interceptor can call send once, before it returns.');
    state = 'sent';
    return send(added).catch((error: unknown) => {
      failure = { error };
      throw error;
    });
  };
  try {
    return await untilAbort(call, through(0, {}));
  } catch (error) {
    if (failure && failure.error === error) throw error;
    // An interceptor's own error says nothing of a request that has gone out.
    throw state === 'ready' ? beforeSending(error) : withOutcome(error, 'unknown');
  } finally {
    state = 'over';
  }
}

function checked(answer: unknown): HttpResponse {
  if (typeof fieldOf(answer, 'status') === 'number') return answer as HttpResponse;
  throw new UsageError(`An interceptor must return the response of send, not ${show(answer)}.`);
}

/** An interceptor may turn a request down, as with a `Refusal`. Anything else is its own fault. */
function beforeSending(error: unknown): unknown {
  const isRefusal = isOurs(error) && error.outcome === 'refused';
  return isRefusal ? error : hookFailed('An interceptor', error);
}
