import { defineSaga } from 'trysail/sagas';
import { manualClock, startFaultProxy } from 'trysail/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { gate, quiet, startWorker } from './support.js';

describeWith('postgres', 'stopping while the database is silent', () => {
  const postgres = usePostgres();

  test('takes stopTimeout and 2 s at most, with a checkpoint, a start and a result awaited', async () => {
    const proxy = await startFaultProxy({ target: await postgres.createDatabase() });
    const db = await postgres.open({ url: proxy.url, logger: quiet });
    const clock = manualClock();
    const slow = gate();
    const definition = defineSaga({ name: 'test' }, (saga) => saga.step('a', { run: slow.pass }));
    const sagas = await startWorker(db, [definition], { clock, stopTimeout: '10s' });
    onTestFinished(() => proxy.stop());
    await sagas.start(definition, { id: 'one' });
    await slow.reached;

    proxy.blackHole();
    slow.open();
    sagas.start(definition, { id: 'two' }).catch(() => {});
    const result = sagas
      .handle(definition, 'elsewhere')
      .result()
      .catch((error: unknown) => error);
    await clock.advance(3000);
    const stopped = vi.fn();
    void sagas.stop().then(stopped);
    await clock.advance(12_000);
    expect(stopped).toHaveBeenCalled();
    expect(await result).toMatchObject({ code: 'SAGAS_STOPPED', outcome: 'unknown' });
  });
});
