import { serializeString } from 'structured-headers';
import type { Permit, Rate } from '../../policies/rate-limit/store.js';
import type { Exchange } from '../middleware.js';
import { type ResponseHead } from '../middleware.js';

/** The largest integer that a Structured Field can hold. */
const LARGEST = 999_999_999_999_999;

interface Member {
  readonly id: string;
  readonly remaining: number;
  readonly policy: string;
  readonly state: string;
}

/** The limits that each request has met, as all of them share the two fields. */
const met = new WeakMap<object, Member[]>();

/** Whole seconds, rounded up so that a client that waits for them is not early. */
export function seconds(milliseconds: number): number {
  return Math.max(1, Math.ceil(milliseconds / 1000));
}

/** Writes one limit into `RateLimit` and `RateLimit-Policy` (draft-ietf-httpapi-ratelimit-headers-12). */
export class RateLimitFields {
  private readonly id: string;
  private readonly policy: string;

  constructor(name: string, { limit, per }: Rate) {
    this.id = serializeString(name.toLowerCase());
    // The field's window is in whole seconds, so the quota is scaled to keep the rate.
    const quota = Math.floor(limit * ((seconds(per) * 1000) / per));
    this.policy = `${this.id};q=${Math.min(quota, LARGEST)};w=${seconds(per)}`;
  }

  write({ request, response }: Exchange, { remaining, resetAfter }: Permit): void {
    const { id, policy } = this;
    const state = `${id};a=${Math.min(remaining, LARGEST)};w=${seconds(resetAfter)}`;
    const member = { id, remaining, policy, state };
    const earlier = met.get(request as object);
    if (earlier) return void earlier.push(member);

    const members = [member];
    met.set(request as object, members);
    const writeTo = (head: Pick<ResponseHead, 'setHeader'>): void => {
      const listed = members.length === 1 ? members : tightestOfEachName(members);
      head.setHeader('ratelimit-policy', listed.map((each) => each.policy).join(', '));
      head.setHeader('ratelimit', listed.map((each) => each.state).join(', '));
    };
    response.presetHeaders?.(writeTo);
    response.beforeSend(writeTo);
  }
}

/** The draft allows a name only once in a field. Of equals, the last is the one that denied. */
function tightestOfEachName(members: readonly Member[]): Member[] {
  const loosestFirst = members.toSorted((a, b) => b.remaining - a.remaining);
  return [...new Map(loosestFirst.map((member) => [member.id, member])).values()].reverse();
}
