import type { OpenCircuit } from '../database/circuits.js';
import type { GroupSummary } from '../events/operate/types.js';
import type { OutboxStatus } from '../events/relay/operator.js';
import type { SagaCounts } from '../sagas/operator/count-sagas.js';
import type { FeatureVersion } from './features.js';
import type { Figures } from './figures.js';
import type { OldestTransaction } from './server.js';
import { counted, roughly } from './wording.js';

/** Something that an operator should know. */
export interface Finding {
  /** A `'problem'` will not mend itself. A `'notice'` is worth a look. */
  level: 'problem' | 'notice';
  /** A stable name, such as `'KEYS_BLOCKED'`. */
  code: string;
  message: string;
  /** What to do next. */
  advice: string;
  /** The command that shows more, or mends it, if there is one. */
  command?: string;
  stream?: string;
  group?: string;
}

/** Anything that should take moments, and has taken this long, is late. */
const LATE = 60_000;

/** Rows that this many transactions left behind are enough to slow the tables that Trysail polls. */
const FAR_BEHIND = 10_000;

type Maybe = Finding | false;

const found =
  (level: Finding['level']) =>
  (code: string, message: string, advice: string, more?: Partial<Finding>): Finding => ({
    level,
    code,
    message,
    advice,
    ...more,
  });
const problem = found('problem');
const notice = found('notice');

/** Says what in the figures needs a person, problems first. */
export function findingsOf({
  features,
  outbox,
  groups,
  sagas,
  unknownKeys,
  circuits,
  prepared,
  oldestTransaction,
  readOnly,
}: Figures): Finding[] {
  const findings = [
    ...features.flatMap(ofFeature),
    ...(outbox ?? []).flatMap(ofOutbox),
    ...(groups ?? []).flatMap(ofGroup),
    ...(sagas ? ofSagas(sagas) : []),
    ...(circuits ?? []).map(ofCircuit),
    !!oldestTransaction && ofTransaction(oldestTransaction),
    prepared.oldestAge > LATE &&
      problem(
        'TRANSACTIONS_IN_DOUBT',
        `${counted(prepared.count, 'two-phase transaction')} prepared, the oldest for ${roughly(prepared.oldestAge)}`,
        'They hold locks. Start a coordinator: its recovery finishes them.',
      ),
    !!unknownKeys &&
      notice(
        'OUTCOMES_UNKNOWN',
        `${counted(unknownKeys, 'idempotency key')} with an unknown outcome`,
        "Settle them with the middleware's recover or settle.",
      ),
    readOnly &&
      notice(
        'READ_ONLY',
        'This database takes no writes',
        'Unless you meant to look at a standby or through a read-only role, no work can be done.',
      ),
    features.length === 0 &&
      notice(
        'NOTHING_INSTALLED',
        'This database has no Trysail tables',
        'Check that it is the one that your service uses.',
      ),
  ].filter((finding) => finding !== false);
  return findings.toSorted((a, b) => Number(a.level === 'notice') - Number(b.level === 'notice'));
}

function ofFeature({ feature, installed, latest }: FeatureVersion): Maybe[] {
  const message = `The ${feature} tables are at version ${installed}, and this code has ${latest}`;
  return [
    installed < latest &&
      problem('MIGRATION_NEEDED', message, 'They cannot be read until they are migrated.', {
        command: `trysail migrate ${feature}`,
      }),
    installed > latest && problem('SCHEMA_TOO_NEW', message, 'Upgrade Trysail here to read them.'),
  ];
}

function ofOutbox({ stream, unsent, oldestAge, refused, refusal }: OutboxStatus): Maybe[] {
  return [
    refused > 0 &&
      problem(
        'EVENTS_REFUSED',
        `The broker refuses ${counted(refused, 'event')} of ${stream}`,
        `It says: ${refusal}`,
        { stream },
      ),
    unsent > refused &&
      oldestAge > LATE &&
      problem(
        'OUTBOX_LATE',
        `${counted(unsent, 'event')} of ${stream} unsent, the oldest for ${roughly(oldestAge)}`,
        'Check that a relay is running, and can reach the broker.',
        { stream },
      ),
  ];
}

function ofGroup(summary: GroupSummary): Maybe[] {
  const {
    stream,
    group,
    paused,
    running,
    delay = 0,
    blockedKeys,
    deadLetters,
    stalledSince,
  } = summary;
  const name = `${stream}/${group}`;
  const run = (verb: string): Partial<Finding> => ({
    stream,
    group,
    command: `trysail events ${verb} ${name}`,
  });
  return [
    blockedKeys > 0 &&
      problem(
        'KEYS_BLOCKED',
        `${counted(blockedKeys, 'key')} blocked in ${name}`,
        'Mend the cause and retry, or skip the event.',
        run('blocked'),
      ),
    !paused &&
      !running &&
      problem(
        'GROUP_STOPPED',
        `No instance of ${name} is running`,
        'Start its consumer. If it is retired, pause it.',
        { stream, group },
      ),
    !!stalledSince &&
      problem(
        'GROUP_STALLED',
        `${name} has events waiting, and has finished none since ${stalledSince.toISOString()}`,
        'Look in its log for a handler that hangs, or a failure that keeps coming.',
        { stream, group },
      ),
    !paused &&
      running &&
      delay > LATE &&
      problem(
        'GROUP_BEHIND',
        `${name} is ${roughly(delay)} behind`,
        'Look for a slow handler, or add instances.',
        { stream, group },
      ),
    paused &&
      notice('GROUP_PAUSED', `${name} is paused`, 'Its events wait on the broker.', run('resume')),
    deadLetters > 0 &&
      notice(
        'DEAD_LETTERS',
        `${counted(deadLetters, 'dead letter')} in ${name}`,
        'Retry or delete them.',
        run('dead-letters list'),
      ),
  ];
}

function ofSagas({
  byStatus: { stuck },
  overdue,
  failing,
  longestFailing: step,
  leftInDoubt,
  latestInDoubt: latest,
}: SagaCounts): Maybe[] {
  return [
    stuck > 0 &&
      problem(
        'SAGAS_STUCK',
        `${counted(stuck, 'saga')} stuck`,
        'Mend the cause and retry, or settle the step.',
        { command: 'trysail sagas list --status stuck' },
      ),
    !!step &&
      problem(
        'STEPS_FAILING',
        `${counted(failing, 'saga')} retrying a step that has failed for over a minute`,
        `The longest is ${step.phase === 'undo' ? 'the undo of ' : ''}${step.step} in ${step.saga} ${step.id}, after ${counted(step.attempts, 'attempt')}: ${step.error.message}`,
        { command: 'trysail sagas list' },
      ),
    !!latest &&
      notice(
        'STEPS_IN_DOUBT',
        `${counted(leftInDoubt, 'saga')} compensated with a step that may have run and has no undo`,
        `The latest is ${latest.step} in ${latest.saga} ${latest.id}. Find out what it did, and close the saga.`,
      ),
    overdue > 0 &&
      problem(
        'SAGAS_OVERDUE',
        `${counted(overdue, 'saga')} overdue by more than a minute`,
        'No worker has their version, or every worker is full.',
        { command: 'trysail sagas list --status running' },
      ),
  ];
}

function ofCircuit({ name, processes, age, error }: OpenCircuit): Finding {
  const where = processes > 1 ? ` in ${processes} processes` : '';
  return problem(
    'CIRCUIT_OPEN',
    `The breaker ${name} has been open${where} for ${roughly(age)}`,
    `Its calls fail at once until the service recovers.${error ? ` The last failure: ${error}` : ''}`,
  );
}

function ofTransaction({ pid, user, application, age, behind }: OldestTransaction): Maybe {
  const owner = [user, application].filter(Boolean).join(', ');
  const time = age === undefined ? '' : ` for ${roughly(age)}`;
  return (
    ((age ?? 0) > LATE || behind >= FAR_BEHIND) &&
    notice(
      'LONG_TRANSACTION',
      `The transaction of process ${pid} (${owner}) has been open${time}, across ${counted(behind, 'other')}`,
      `Vacuum cannot clear finished work until it ends, so tables grow. To end it: select pg_terminate_backend(${pid})`,
    )
  );
}
