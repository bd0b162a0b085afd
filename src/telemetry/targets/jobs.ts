import type { Attributes } from '@opentelemetry/api';
import type { Database } from '../../database/types.js';
import { countJobs } from '../../jobs/operator/count-jobs.js';
import { listSchedules } from '../../jobs/operator/schedules.js';
import { scheduleOf } from '../../jobs/schedules/tick-id.js';
import { type AddingMessage, adding } from '../../jobs/trace-context.js';
import type { JobDefinition } from '../../jobs/types.js';
import type { Worker } from '../../jobs/worker/types.js';
import { otel } from '../api.js';
import { type Read, reportResults } from '../metrics/ledger.js';
import type { Stop, Telemetry } from '../telemetry.js';
import { restoreContext, storeContext } from '../trace-context.js';

const STATES = ['due', 'delayed', 'running', 'failed', 'unknown'] as const;

function jobAttributes(name: string, { labels }: Telemetry): Attributes {
  return { 'trysail.job.name': labels.bound('job', name) };
}

/** What a span says of one job. Its data and metadata are never among it. */
function spanAttributes(
  { job, id, key }: { job: string; id: string; key?: string | undefined },
  telemetry: Telemetry,
): Attributes {
  return {
    ...jobAttributes(job, telemetry),
    ...(telemetry.settings.identifiers && { 'trysail.job.id': id, 'trysail.job.key': key }),
  };
}

/** Stores the caller's trace with each job that this process adds, of one name or any. */
export function traceAdding(telemetry: Telemetry, only?: string): Stop {
  const { context, SpanKind, ROOT_CONTEXT } = otel();
  const stamp = (given: unknown): void => {
    const message = given as AddingMessage;
    if (message.traceparent !== undefined || (only ?? message.job) !== message.job) return;
    // A tick is nobody's call, least of all that of whoever started the worker.
    const parent = scheduleOf(message.id) === undefined ? context.active() : ROOT_CONTEXT;
    const attributes = spanAttributes(message, telemetry);
    const traced = telemetry.start(`add ${message.job}`, SpanKind.PRODUCER, attributes, parent);
    Object.assign(message, storeContext(traced.context));
    telemetry.end(traced, {});
  };
  adding.subscribe(stamp);
  return () => adding.unsubscribe(stamp);
}

export function instrumentJob({ name }: JobDefinition, telemetry: Telemetry): Stop[] {
  return [traceAdding(telemetry, name)];
}

/** Instruments a worker. Each attempt is a span in the trace that its job was added in. */
export function instrumentWorker(worker: Worker, telemetry: Telemetry): Stop[] {
  const { meters } = telemetry;
  const base = jobAttributes(worker.name, telemetry);
  return [
    traceAdding(telemetry),
    worker.use({
      aroundJob(attempt, run) {
        const attributes = {
          ...spanAttributes(attempt, telemetry),
          'trysail.attempt': attempt.attempt,
        };
        const { CONSUMER } = otel().SpanKind;
        const parent = restoreContext(attempt);
        return telemetry.within(
          telemetry.start(`run ${worker.name}`, CONSUMER, attributes, parent),
          run,
        );
      },
    }),
    worker.on('attempted', ({ waited, elapsed, outcome }) => {
      meters.record('trysail.job.delay', waited, base);
      meters.record('trysail.job.duration', elapsed, {
        ...base,
        'trysail.outcome': outcome === 'done' ? 'ok' : outcome,
      });
    }),
    telemetry.watch(base, (report) => {
      const { running, concurrency, completed, failed, unknown, recovered, dropped } =
        worker.stats();
      report('trysail.job.running', running);
      report('trysail.job.limit', concurrency);
      reportResults(report, 'trysail.job.events', {
        completed,
        failed,
        unknown,
        recovered,
        dropped,
      });
    }),
    telemetry.probe('jobs', base, () => readJobs(worker.db, telemetry, worker.name)),
  ];
}

/** Reads the database's jobs and schedules, of one name or all. */
export async function readJobs(db: Database, telemetry: Telemetry, only?: string): Promise<Read> {
  const counts = await countJobs(db, only);
  const schedules = (await listSchedules(db)).filter(({ job }) => job === (only ?? job));
  return (report) => {
    for (const figures of counts) {
      const base = jobAttributes(figures.name, telemetry);
      for (const state of STATES)
        report('trysail.job.count', figures[state], { ...base, 'trysail.state': state });
      report('trysail.job.oldest_age', figures.oldestDue / 1000, base);
      report('trysail.job.retrying', figures.retrying, base);
      report('trysail.job.workers', figures.workers, base);
      report(
        'trysail.job.paused',
        Number(figures.pauses.some(({ key }) => key === undefined)),
        base,
      );
    }
    for (const { job, name, overdue } of schedules) {
      report('trysail.schedule.overdue', overdue / 1000, {
        ...jobAttributes(job, telemetry),
        'trysail.schedule.name': telemetry.labels.bound('schedule', name),
      });
    }
  };
}
