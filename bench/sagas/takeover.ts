// Usage: takeover.js URL
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { openDatabase } from 'trysail/database';
import { defineSaga, startSagas } from 'trysail/sagas';

const [url = '', role] = process.argv.slice(2);
const isDoomed = role === 'doomed';

// It dies just after a checkpoint, which leaves the most of its lease to wait out.
const fatal = defineSaga({ name: 'fatal' }, (saga) =>
  saga.step('only', {
    run: (call) => (isDoomed ? process.kill(process.pid, 'SIGKILL') : call.attempt),
  }),
);
const db = await openDatabase(url);
const sagas = await startSagas({ db, sagas: [fatal] });

if (isDoomed) {
  await sagas.start(fatal, { id: 'one' });
} else {
  await once(fork(fileURLToPath(import.meta.url), [url, 'doomed']), 'exit');
  const diedAt = performance.now();
  assert.equal(await sagas.handle(fatal, 'one').result(), 2);
  const waited = performance.now() - diedAt;
  await sagas.stop();
  await db.close();
  console.log(waited);
}
