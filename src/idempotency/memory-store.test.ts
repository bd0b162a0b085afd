import { describe, expect, it } from 'vitest';
import { newClaim, storeConformance } from '../../test/idempotency/store-conformance.js';
import { manualClock } from '../testing/manual-clock.js';
import { memoryStore } from './memory-store.js';

const answer = (body: string) => ({ status: 200, headers: {}, body });

describe('memoryStore', () => {
  storeConformance(memoryStore);

  it('refuses new keys when full, keeps every live one, and makes room as they expire', async () => {
    const clock = manualClock();
    const store = memoryStore({ maxKeys: 2, clock });
    const [long, short] = [newClaim(), newClaim({ retention: 1000 })];
    for (const claim of [long, short]) {
      await store.claim(claim);
      await store.complete(claim, answer('kept'));
    }
    expect(store.claim(newClaim())).toBe('full');
    expect(store.claim(short)).toMatchObject({ response: { body: 'kept' } });

    await clock.advance(1000);
    expect(store.claim(newClaim())).toBe('claimed');
    expect(store.read(long.id)).toMatchObject({ response: { body: 'kept' } });
  });

  it('counts responses against maxBytes, and gives every byte back', async () => {
    const clock = manualClock();
    const store = memoryStore({ maxBytes: 10_000, clock });
    const [large, released] = [newClaim(), newClaim()];
    await store.claim(large);
    await store.claim(released);
    expect(store.complete(large, answer('x'.repeat(20_000)))).toBe(true);
    await store.release(released);
    expect(store.claim(newClaim())).toBe('full');
    await clock.advance('1h');
    expect(store.stats()).toEqual({ keys: 0, bytes: 0 });
  });
});
