import { expect, it, onTestFinished } from 'vitest';
import { startChild } from '../support/child.js';
import { describeWith } from '../support/describe-with.js';
import { useRedis } from './support/redis.js';

const PER = 400;
const WINDOWS = 6;

describeWith('redis', 'two instances on one Redis', () => {
  const redis = useRedis('single');

  // The second limit is high enough that permits share entries.
  it.each([10, 60])('never allow more than %i in any rolling window', async (limit) => {
    const start = (): Promise<string> => {
      const args = [redis.servers[0]!.url, `${limit}`, `${PER}`];
      const child = startChild<string>(new URL('support/limited-instance.ts', import.meta.url), {
        args,
      });
      onTestFinished(() => child.stop());
      return child.message();
    };
    const urls = await Promise.all([start(), start()]);
    const allowed: { url: string; sentAt: number; answeredAt: number }[] = [];

    async function ask(url: string): Promise<void> {
      const sentAt = performance.now();
      const response = await fetch(url);
      await response.arrayBuffer();
      if (response.ok) allowed.push({ url, sentAt, answeredAt: performance.now() });
    }
    async function press(url: string): Promise<void> {
      while (allowed.length < WINDOWS * limit) await ask(url);
    }
    // One early request, and then a burst across the edge of its window: a fixed window allows double.
    await Promise.all(urls.map(ask));
    await new Promise((resolve) => setTimeout(resolve, 0.75 * PER));
    await Promise.all([...urls, ...urls, ...urls].map(press));

    // Each permit was taken between its request and its answer, so these certainly share a window.
    const inWindowFrom = (from: number): number =>
      allowed.filter(({ sentAt, answeredAt }) => sentAt >= from && answeredAt < from + PER).length;
    expect(Math.max(...allowed.map(({ sentAt }) => inWindowFrom(sentAt)))).toBeLessThanOrEqual(
      limit,
    );
    expect(new Set(allowed.map(({ url }) => url)).size).toBe(2);
  });
});
