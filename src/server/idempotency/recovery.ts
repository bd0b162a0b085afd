import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { Verdict } from '../../core/call.js';
import {
  integer,
  oneOf,
  optional,
  readOptions,
  rule,
  unchecked,
  withDefault,
} from '../../core/options.js';
import { timedOut, within } from '../../core/within.js';
import type { Finding } from '../../idempotency/admission.js';
import type { Claim, StoredResponse } from '../../idempotency/store.js';
import type { Doubt, IdempotencySettings, RecoveredResponse } from './options.js';
import type { Reporter } from './reporter.js';

const RECOVER_TIMEOUT = 10_000;
const tooSlow = (): unknown => timedOut('recover gave no answer within 10s.');

const RESPONSE = {
  status: withDefault(integer(200, 599), 200),
  headers: optional(
    rule<Record<string, string | string[]>>('an object', (value) => typeof value === 'object'),
  ),
  body: unchecked,
};

/** What a retry does about its key in doubt, if the options give it any way out. */
export function recovery(
  { recover, idempotent, clock }: IdempotencySettings,
  reporter: Reporter,
): ((claim: Claim, doubt: Doubt<unknown>) => Promise<Finding>) | undefined {
  const unsure: Finding = { state: idempotent ? 'repeatable' : 'unsure' };
  if (!recover) return idempotent ? async () => unsure : undefined;
  return async (claim, doubt) => {
    try {
      const asking = Promise.resolve(recover(doubt));
      const verdict = readVerdict('recover', await within(clock, RECOVER_TIMEOUT, asking, tooSlow));
      reporter.recovered(claim, verdict.state);
      return verdict.state === 'unsure' ? unsure : verdict;
    } catch (error) {
      reporter.recoverFailed(claim, error);
      return unsure;
    }
  };
}

/** Checks a user's verdict. A bad response would otherwise be kept, and fail on every replay. */
export function readVerdict(
  owner: string,
  verdict: Verdict<RecoveredResponse>,
): Verdict<StoredResponse> {
  oneOf('done', 'absent', 'unsure')(verdict?.state, `${owner}: state`);
  if (verdict.state !== 'done') return verdict;
  const { status, headers, body } = readOptions(`${owner}: value`, verdict.value, RESPONSE);

  const asGiven = typeof body === 'string' || body instanceof Uint8Array;
  const kept: Record<string, string | string[]> = {};
  if (!asGiven && body !== undefined) kept['content-type'] = 'application/json; charset=utf-8';
  for (const [name, value] of Object.entries(headers ?? {})) {
    validateHeaderName(name);
    validateHeaderValue(name, String(value));
    kept[name.toLowerCase()] = Array.isArray(value) ? value : String(value);
  }
  return {
    state: 'done',
    value: { status, headers: kept, body: asGiven ? body : (JSON.stringify(body) ?? '') },
  };
}
