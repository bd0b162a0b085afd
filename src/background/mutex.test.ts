import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { KeyedMutex } from './mutex.js';

describe('KeyedMutex', () => {
  it("runs a key's work in order whether or not it fails, beside other keys', and then forgets the key", async () => {
    const queues = new Map();
    const mutex = new KeyedMutex<string>(queues);
    const log: string[] = [];
    const run = (name: string) =>
      mutex.run(name.charAt(0), async () => {
        log.push(`start ${name}`);
        await nextTurn();
        log.push(`end ${name}`);
        if (name.endsWith('!')) throw name;
        return name;
      });
    const all = Promise.allSettled(['a1', 'a2!', 'b1', 'a3'].map(run));
    expect(log).toEqual(['start a1', 'start b1']);
    expect(await all).toMatchObject([
      { value: 'a1' },
      { reason: 'a2!' },
      { value: 'b1' },
      { value: 'a3' },
    ]);
    expect(log.filter((line) => line.includes(' a')).join()).toBe(
      'start a1,end a1,start a2!,end a2!,start a3,end a3',
    );
    expect(queues.size).toBe(0);
  });

  it('lets no newcomer in ahead of work that was waiting', async () => {
    const mutex = new KeyedMutex<string>();
    const order: string[] = [];
    const run = (name: string) => mutex.run('key', async () => void order.push(name));
    await Promise.all([run('first').then(() => run('late')), run('second'), run('third')]);
    expect(order).toEqual(['first', 'second', 'third', 'late']);
  });
});
