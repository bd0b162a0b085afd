import { expect, it } from 'vitest';
import { controlOf } from './control.js';

it.each([
  ['BEGIN ISOLATION LEVEL SERIALIZABLE', 'begin'],
  ['start  transaction read only', 'begin'],
  ['  -- done\n/* a ** b */ Commit;', 'commit'],
  ['; end', 'commit'],
  ['rollback work', 'rollback'],
  ['abort', 'rollback'],
  ["prepare transaction 'x'", 'prepare'],
  ['rollback to savepoint sp1', undefined],
  ['ROLLBACK TRANSACTION TO sp1', undefined],
  ['prepare transaction_count as select 1', undefined],
  ["/* commit */ select 'commit'", undefined],
])('reads %j as %s', (sql, control) => {
  expect(controlOf(sql)).toBe(control);
});
