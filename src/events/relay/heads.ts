import { randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.js';
import { groupBy } from '../../core/group-by.js';
import type { Queryable } from '../../database/types.js';
import type { Broker } from '../brokers/broker.js';
import type { Head } from '../envelope/format.js';
import { writeHeads } from '../envelope/write.js';
import { publishIsolating } from './publish-isolating.js';

const PAGE = 2000;
// So many of the longest keys, with every character escaped, still fit in one message.
const HEADS_PER_MESSAGE = 250;

const READ_DUE = `
  with reached as (select sent_at, position from trysail.outbox_announcements where after_ms = $1::bigint)
  select stream, key, sequence::float8, id, position, to_json(sent_at) #>> '{}' as "sentAt",
    (select head.id = sent.id from trysail.outbox_heads as head
      where head.stream = sent.stream and head.key = sent.key) as "isHead"
  from trysail.outbox_sent as sent
  where (sent_at, position) > (
      coalesce((select sent_at from reached), '-infinity'), coalesce((select position from reached), 0)
    )
    and sent_at <= now() - $1::bigint * interval '1 millisecond'
  order by sent_at, position
  limit ${PAGE}`;

const ADVANCE = `
  insert into trysail.outbox_announcements (after_ms, sent_at, position) values ($1, $2, $3)
  on conflict (after_ms) do update set sent_at = excluded.sent_at, position = excluded.position`;

interface SentEvent extends Head {
  stream: string;
  position: string;
  sentAt: string;
  isHead: boolean;
}

/**
 * Announces the keys whose newest event was sent `after` milliseconds ago. Any other lost event
 * shows as a gap when its successor arrives; the last one has no successor.
 */
export async function announceHeads(
  settings: { db: Queryable; broker: Broker; clock: Clock },
  after: number,
): Promise<{ announced: number; more: boolean }> {
  const { db } = settings;
  const round = Math.round(after);
  const { rows } = await db.query<SentEvent>(READ_DUE, [round]);
  const last = rows.at(-1);
  if (!last) return { announced: 0, more: false };

  const heads = rows.filter((row) => row.isHead);
  for (const [stream, ofStream] of groupBy(heads, 'stream')) {
    for (let start = 0; start < ofStream.length; start += HEADS_PER_MESSAGE) {
      const part = ofStream.slice(start, start + HEADS_PER_MESSAGE);
      // A broker with a low size limit gets smaller messages.
      const outcomes = await publishIsolating(settings, part, (some) => {
        const id = randomUUID();
        return [{ stream, id, body: writeHeads(stream, some, id) }];
      });
      for (const outcome of outcomes) if (!outcome.ok) throw outcome.error;
    }
  }
  await db.query(ADVANCE, [round, last.sentAt, last.position]);
  return { announced: heads.length, more: rows.length === PAGE };
}
