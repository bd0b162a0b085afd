import type { StandardSchemaV1 } from '@standard-schema/spec';
import { readWaitSignal } from '../core/caller-signal.js';
import type { Json } from '../core/json.js';
import { type Rule, rule } from '../core/options.js';
import { isSchema } from '../core/schema.js';
import { joinTransaction, partOf, type TransactionHandle } from '../database/adapters/join.js';
import { nameRule } from '../database/names.js';
import { databaseRule } from '../database/rule.js';
import { Adder, isDatabase, type Target } from './adder.js';
import { readTime, toRow } from './new-job.js';
import { Results } from './results.js';
import type { JobRow } from './store/adds.js';
import { cancelWaiting, readJob, rescheduleWaiting } from './store/jobs.js';
import { channelOf, jobsSchema } from './store/schema.js';
import type { AddedJob, JobDefinition, JobDetails, JobTarget } from './types.js';

const schemas = new WeakMap<object, StandardSchemaV1>();
const schemaRule = rule<StandardSchemaV1>('a Standard Schema, or payload()', isSchema);
const listRule = rule<unknown[]>('a list of jobs', Array.isArray);

/** The rule for an argument that must come from `defineJob`. */
export const definitionRule: Rule<JobDefinition> = rule('a job made by defineJob', (value) =>
  schemas.has(value as object),
);

/** Throws what `add` would for this job, in words that begin with `label`. It writes nothing. */
export async function checkJob(
  definition: JobDefinition,
  job: unknown,
  label: string,
): Promise<void> {
  await toRow(definition.name, schemas.get(definition) as StandardSchemaV1, job, label, false);
}

const targetOf = (on: JobTarget, owner: string): Target =>
  isDatabase(on) ? on : joinTransaction(on as TransactionHandle, owner);

/** Names a kind of job. `add` checks its data with `schema`, and stores the schema's output as JSON. */
export function defineJob<Schema extends StandardSchemaV1>(
  name: string,
  schema: Schema,
): JobDefinition<StandardSchemaV1.InferInput<Schema>, Json<StandardSchemaV1.InferOutput<Schema>>>;
export function defineJob(name: string, schema: StandardSchemaV1): JobDefinition<unknown> {
  nameRule(name, 'defineJob: the name');
  schemaRule(schema, 'defineJob: the schema');
  const adder = new Adder(name);
  const results = new Results(name);

  async function add(on: JobTarget, job: unknown): Promise<AddedJob> {
    const target = targetOf(on, 'add');
    const made = toRow(name, schema, job, 'add');
    const row = made instanceof Promise ? await made : made;
    return { id: row.id, created: await adder.add(target, row) };
  }

  async function addMany(on: JobTarget, jobs: unknown): Promise<AddedJob[]> {
    const target = targetOf(on, 'addMany');
    const rows: JobRow[] = [];
    for (const job of listRule(jobs, 'addMany: the second argument')) {
      const made = toRow(name, schema, job, `addMany: job ${rows.length}`);
      rows.push(made instanceof Promise ? await made : made);
    }
    const created = await adder.addAll(target, rows);
    return rows.map(({ id }, index) => ({ id, created: created[index] === true }));
  }

  async function open(on: JobTarget, id: unknown, owner: string): Promise<Target> {
    const target = targetOf(on, owner);
    nameRule(id, `${owner}: the id`);
    await target.ensure(jobsSchema);
    return target;
  }

  async function cancel(on: JobTarget, id: string): Promise<boolean> {
    return cancelWaiting(await open(on, id, 'cancel'), name, id);
  }

  async function reschedule(on: JobTarget, id: string, given: unknown): Promise<boolean> {
    const time = readTime('reschedule', given);
    const target = await open(on, id, 'reschedule');
    const isChanged = await rescheduleWaiting(target, name, { id, ...time });
    if (isChanged) target.notify(channelOf(name));
    return isChanged;
  }

  async function get(on: JobTarget, id: string): Promise<JobDetails | undefined> {
    return readJob(await open(on, id, 'get'), name, id);
  }

  const definition: JobDefinition<unknown> = {
    kind: 'job',
    name,
    add: (on, job) => partOf(on, add(on, job)),
    addMany: (on, jobs) => partOf(on, addMany(on, jobs)),
    cancel: (on, id) => partOf(on, cancel(on, id)),
    reschedule: (on, id, time) => partOf(on, reschedule(on, id, time)),
    get,
    result: async <Result>(db: unknown, id: unknown, options: unknown) =>
      results.wait(
        databaseRule(db, 'result: the first argument'),
        nameRule(id, 'result: the id'),
        readWaitSignal('result', options),
      ) as Promise<Result>,
  };
  schemas.set(definition, schema);
  return Object.freeze(definition);
}
