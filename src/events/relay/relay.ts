import { startLoop } from '../../background/loop.js';
import { backoffRule } from '../../core/backoff.js';
import { onAbort, readWaitSignal } from '../../core/caller-signal.js';
import { systemClock } from '../../core/clock.js';
import { Emitter } from '../../core/emitter.js';
import { environmentRules } from '../../core/environment.js';
import {
  integer,
  listOf,
  optional,
  orFalse,
  positiveDuration,
  readOptions,
  withDefault,
} from '../../core/options.js';
import { sleep } from '../../core/scope.js';
import { databaseRule } from '../../database/rule.js';
import { brokerRule } from '../brokers/broker.js';
import { OUTBOX_CHANNEL, outboxSchema } from '../publish/schema.js';
import { announceHeads } from './heads.js';
import { outboxStatus } from './operator.js';
import { pruneSent, readUnsent } from './outbox.js';
import { Sender } from './sender.js';
import { Turn } from './turn.js';
import type { Relay, RelayEvents, RelayOptions } from './types.js';

const PRUNE_BATCH = 5000;
const PRUNE_EVERY = 60_000;
const UPKEEP_INTERVAL = 1000;
const GATHERING = 5;

const rules = {
  db: databaseRule,
  broker: brokerRule,
  retention: withDefault(orFalse(positiveDuration), '7d'),
  batch: withDefault(integer(1), 1000),
  pollInterval: optional(positiveDuration),
  lease: withDefault(positiveDuration, '5s'),
  announceHeadsAfter: withDefault(listOf('durations', positiveDuration), ['30s', '5m', '1h', '1d']),
  backoff: backoffRule({ max: '5s' }),
  ...environmentRules,
};

/** Sends a database's committed events to a broker. Start one in each instance: they take turns. */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const settings = readOptions('startRelay', options, rules);
  const { db, retention, announceHeadsAfter, backoff, clock, logger } = settings;
  await db.ensure(outboxSchema);

  const emitter = new Emitter<RelayEvents>(logger);
  const sender = new Sender(settings, emitter);
  const turn = new Turn(db, settings.lease, clock);
  const upkept = { headsAnnounced: 0, pruned: 0 };
  const idlers = new Set<() => void>();
  let pruneAt = -Infinity;
  let stopped: Promise<void> | undefined;

  async function send(): Promise<boolean | number> {
    // Only those who asked before this look at the outbox can be answered by it.
    const asking = [...idlers];
    const askAgainIn = await turn.keep();
    if (turn.held && (await sendOrStandDown())) return true;
    if (asking.length > 0 && (await readUnsent(db, 1, [])).length === 0) {
      for (const answer of asking) answer();
    }
    return askAgainIn;
  }

  async function sendOrStandDown(): Promise<boolean> {
    try {
      const size = await sender.sendBatch();
      // Events are arriving faster than passes, and a pass costs about the same for ten as for a hundred.
      if (size > 1 && size < settings.batch) await sleep(systemClock, GATHERING);
      return size > 0;
    } catch (error) {
      sender.watermark.reset();
      await giveUpTurn();
      throw error;
    }
  }

  // If the database cannot be told, the lease runs out by itself.
  const giveUpTurn = (): Promise<void> => turn.giveUp().catch(() => undefined);

  async function prune(): Promise<boolean> {
    if (retention === false || clock.now() < pruneAt) return false;
    const pruned = await pruneSent(db, retention, PRUNE_BATCH);
    upkept.pruned += pruned;
    if (pruned < PRUNE_BATCH) pruneAt = clock.now() + Math.min(PRUNE_EVERY, retention);
    return pruned === PRUNE_BATCH;
  }

  async function keepUp(): Promise<boolean> {
    if (!turn.held) return false;
    let more = await prune();
    for (const after of announceHeadsAfter) {
      const round = await announceHeads(settings, after);
      upkept.headsAnnounced += round.announced;
      more ||= round.more;
    }
    return more;
  }

  function onError(error: unknown): void {
    sender.counts.failures++;
    emitter.emit('failed', { stream: undefined, error });
  }

  const shared = { backoff, onError, clock, logger };
  const interval = settings.pollInterval ?? (db.engine === 'embedded' ? 1000 : 25);
  const sending = startLoop({ ...shared, name: 'relay', run: send, interval });
  const upkeep = startLoop({
    ...shared,
    name: 'relay upkeep',
    run: keepUp,
    interval: Math.min(UPKEEP_INTERVAL, ...announceHeadsAfter),
  });
  const stopWaking = db.listen(OUTBOX_CHANNEL, () => sending.wake());

  async function stop(): Promise<void> {
    stopWaking();
    await Promise.all([sending.stop(), upkeep.stop()]);
    await giveUpTurn();
    for (const answer of idlers) answer();
  }

  async function idle(options: unknown): Promise<void> {
    const signal = readWaitSignal('idle', options);
    if (stopped) return stopped;
    await new Promise<void>((resolve) => {
      const answer = (): void => {
        stopListening();
        idlers.delete(answer);
        resolve();
      };
      const stopListening = onAbort(signal, answer);
      idlers.add(answer);
      sending.wake();
    });
    signal?.throwIfAborted();
  }

  return {
    idle,
    on: (name, listener) => emitter.on(name, listener),
    outbox: () => outboxStatus(db),
    stats: () => ({ active: turn.held, ...sender.counts, ...upkept }),
    stop: () => (stopped ??= stop()),
  };
}
