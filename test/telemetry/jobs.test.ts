import { context, SpanKind, trace } from '@opentelemetry/api';
import { defineJob, pauseJobs, payload, startWorker } from 'trysail/jobs';
import { expect, test } from 'vitest';
import { withFrozenTime } from '../jobs/frozen.js';
import { quiet, useSdk } from './support.js';

const email = defineJob('email', payload<string>());

withFrozenTime('the telemetry of jobs', (startAt) => {
  test('carries a trace from add to each attempt, and says nothing private', async () => {
    const { db, advance } = await startAt();
    const sdk = useSdk();
    const request = sdk.tracer.startSpan('request');
    const producer = sdk.instrument(email);
    await context.with(trace.setSpan(context.active(), request), () =>
      email.add(db, { id: 'secret-id', key: 'secret-key', data: 'secret', delay: '1h' }),
    );
    producer.stop();
    const worker = await startWorker({
      db,
      job: email,
      logger: quiet,
      idempotent: true,
      run({ attempt }) {
        sdk.tracer.startSpan('send').end();
        if (attempt === 1) throw new RangeError('secret');
      },
    });
    sdk.instrument(worker);
    await advance('2h');

    const [add] = sdk.named('add email');
    const runs = sdk.named('run email');
    expect(add?.parentSpanContext?.spanId).toBe(request.spanContext().spanId);
    expect(
      runs.map((run) => [run.kind, run.parentSpanContext?.spanId, run.attributes['error.type']]),
    ).toEqual([
      [SpanKind.CONSUMER, add?.spanContext().spanId, 'RangeError'],
      [SpanKind.CONSUMER, add?.spanContext().spanId, undefined],
    ]);
    expect(sdk.named('send').map((send) => send.parentSpanContext?.spanId)).toEqual(
      runs.map((run) => run.spanContext().spanId),
    );
    expect(await sdk.values('trysail_job_events_total', 'email', 'completed')).toEqual([1]);
    expect(await sdk.values('trysail_job_duration_count', 'email', 'ok')).toEqual([1]);
    expect(await sdk.values('trysail_job_duration_count', 'email', 'unknown')).toEqual([1]);
    expect(await sdk.values('trysail_job_delay_count')).toEqual([2]);
    expect(sdk.spanText() + (await sdk.page())).not.toContain('secret');
  });

  test('gives each tick a trace of its own, and reads backlogs with no worker alive', async () => {
    const { db, advance } = await startAt();
    const sdk = useSdk();
    sdk.instrument(db);
    const schedules = [{ name: 'digest', cron: '@hourly', data: 'all' }];
    await context.with(trace.setSpan(context.active(), sdk.tracer.startSpan('boot')), async () => {
      const worker = await startWorker({ db, job: email, transaction() {}, schedules });
      await advance('2h');
      await worker.stop();
    });
    expect(new Set(sdk.named('add email').map((add) => add.spanContext().traceId)).size).toBe(2);

    await email.addMany(db, [{ data: 'a' }, { data: 'b' }, { data: 'c', delay: '1d' }]);
    await pauseJobs(db, { name: 'email' });
    await advance('90m');
    expect(await sdk.values('trysail_job_count', 'due')).toEqual([2]);
    expect(await sdk.values('trysail_job_count', 'delayed')).toEqual([1]);
    expect(await sdk.values('trysail_job_oldest_age')).toEqual([5400]);
    expect(await sdk.values('trysail_job_workers')).toEqual([0]);
    expect(await sdk.values('trysail_job_paused')).toEqual([1]);
    expect(await sdk.values('trysail_schedule_overdue', 'digest')).toEqual([1800]);
  });
});
