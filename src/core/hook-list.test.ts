import { expect, test } from 'vitest';
import { HookList } from './hook-list.js';

test('a hook that was added twice loses just the addition that is taken away', () => {
  const hooks = new HookList<string>();
  const [removeFirst] = ['a', 'b', 'a'].map((hook) => hooks.add(hook));
  removeFirst?.();
  removeFirst?.();
  expect(hooks.all).toEqual(['b', 'a']);
});
