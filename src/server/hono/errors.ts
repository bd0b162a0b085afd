import type { Context } from 'hono';
import { defaultAnswer } from '../default-answers.js';

/**
 * Gives our errors their default answers. Hono shows middleware no error handler, so its own is known
 * by the one call that it makes.
 */
export function watchErrors(context: Context): void {
  const text = context.text as (body: string, status?: unknown, headers?: unknown) => Response;
  const orDefault: typeof text = (body, status, headers) => {
    const isDefault = status === 500 && body === 'Internal Server Error';
    const answer = isDefault ? defaultAnswer(context.error) : undefined;
    return answer
      ? text.call(context, answer.body as string, answer.status, answer.headers)
      : text.call(context, body, status, headers);
  };
  context.text = orDefault as Context['text'];
}

/**
 * Whether the request got no further than a `validator`, which zValidator and its like are made with.
 * Those have no name or mark, but nothing else stores validated data.
 */
export function stoppedAtValidator({ req }: Context): boolean {
  return String(req.matchedRoutes[req.routeIndex]?.handler).includes('.addValidatedData(');
}
