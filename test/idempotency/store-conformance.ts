import { randomUUID } from 'node:crypto';
import type { Claim, IdempotencyStore } from 'trysail';
import { expect, it } from 'vitest';

const HOUR = 3_600_000;
const RESPONSE = { status: 201, headers: { location: '/1' }, body: 'done' };

export function newClaim(changes: Partial<Claim> = {}): Claim {
  return {
    id: `scope:${randomUUID()}`,
    fingerprint: 'request',
    token: randomUUID(),
    lease: HOUR,
    retention: HOUR,
    ...changes,
  };
}

/** What every store must do. Time is real, as most stores keep their own, so short spans are waited out. */
export function storeConformance(open: () => IdempotencyStore | Promise<IdempotencyStore>): void {
  const rival = (claim: Claim): Claim => ({ ...claim, token: randomUUID(), lease: HOUR });

  it('gives a key to one of many, and shows the rest a live run', async () => {
    const store = await open();
    const claim = newClaim();
    const found = await Promise.all(
      Array.from({ length: 20 }, async () => store.claim(rival(claim))),
    );
    const others = found.filter((each) => each !== 'claimed');
    expect(others).toMatchObject(
      Array(19).fill({ fingerprint: 'request', lapsed: false, response: undefined }),
    );
  });

  it.each([
    ['text', 'a "quote", a \u0000, a line\nand ☕'],
    ['bytes', Uint8Array.from({ length: 256 }, (_, byte) => byte)],
    ['nothing', ''],
  ])('keeps a body of %s exactly, under a key of any punctuation', async (_, body) => {
    const store = await open();
    const claim = newClaim({ id: `scope:'; {a} "\\ % * ${randomUUID()}` });
    const headers = { 'set-cookie': ['a=1', 'b=2'], note: 'caf\xe9 "x"' };
    await store.claim(claim);
    expect(await store.complete(claim, { status: 402, headers, body })).toBe(true);
    const response = (await store.read(claim.id))?.response;
    expect(response).toMatchObject({ status: 402, headers });
    expect(Buffer.from(response?.body ?? 'missing')).toEqual(Buffer.from(body));
  });

  it('lets only the owner release a key, and never one with a response', async () => {
    const store = await open();
    const claim = newClaim();
    await store.claim(claim);
    await store.release(rival(claim));
    expect(await store.read(claim.id)).toMatchObject({ token: claim.token });
    await store.release(claim);
    expect(await store.claim(claim)).toBe('claimed');
    await store.complete(claim, RESPONSE);
    await store.release(claim);
    expect(await store.renew(claim)).toBe(false);
    expect(await store.read(claim.id)).toMatchObject({ response: { status: 201 } });
  });

  it('hands a lapsed key to one successor, and fences out the old owner', async () => {
    const store = await open();
    const old = newClaim({ lease: 1 });
    await store.claim(old);
    await expect
      .poll(async () => store.claim(rival(old)))
      .toMatchObject({ lapsed: true, token: old.token });

    const taken = await Promise.all(
      [rival(old), rival(old)].map(async (each) => store.takeOver(each, old.token)),
    );
    expect(taken.filter(Boolean)).toHaveLength(1);
    expect([await store.renew(old), await store.complete(old, RESPONSE)]).toEqual([false, false]);
    await store.release(old);
    expect(await store.read(old.id)).toMatchObject({ lapsed: false, response: undefined });
  });

  it('lets an owner that lapsed renew or complete while nobody has taken over', async () => {
    const store = await open();
    const claim = newClaim();
    await store.claim(claim);
    await store.renew({ ...claim, lease: 0 });
    expect(await store.read(claim.id)).toMatchObject({ lapsed: true });
    expect(await store.renew(claim)).toBe(true);
    expect(await store.takeOver(rival(claim), claim.token)).toBe(false);
    await store.renew({ ...claim, lease: 0 });
    expect(await store.complete(claim, RESPONSE)).toBe(true);
    expect(await store.takeOver(rival(claim), claim.token)).toBe(false);
  });

  it('forgets a key after its retention, but not while its run lasts', async () => {
    const store = await open();
    const [running, done] = [newClaim({ retention: 1 }), newClaim({ retention: 1 })];
    await store.claim(running);
    await store.claim(done);
    await store.complete(done, RESPONSE);
    await expect
      .poll(async () => store.claim({ ...rival(done), fingerprint: 'another' }))
      .toBe('claimed');
    expect(await store.read(done.id)).toMatchObject({
      fingerprint: 'another',
      response: undefined,
    });
    expect(await store.read(running.id)).toMatchObject({ token: running.token });
  });
}
