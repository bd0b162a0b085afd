import { httpClient } from 'trysail/http';

/** Pays 10 from one account, and returns the response's headers. */
export type Caller = (bankUrl: string, from: string) => Promise<Record<string, unknown>>;

const headers = { authorization: 'Bearer demo' };

/** Takes a failed request for a request that did not happen. */
export const naiveRetry: Caller = async (bankUrl, from) => {
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await fetch(`${bankUrl}/transfers`, {
        method: 'POST',
        headers: { ...headers, 'content-type': 'application/json' },
        body: JSON.stringify({ from, to: 'shop', amount: 10 }),
      });
      await response.json();
      return Object.fromEntries(response.headers);
    } catch (error) {
      if (attempt === 3) throw error;
    }
  }
};

/** Sends one key with every attempt, so the bank can tell a retry from a second transfer. */
export const withTrysail: Caller = async (bankUrl, from) => {
  const bank = httpClient({ baseUrl: bankUrl, headers, idempotencyKeys: true });
  try {
    const response = await bank.post('/transfers', { json: { from, to: 'shop', amount: 10 } });
    return response.headers;
  } finally {
    await bank.close();
  }
};
