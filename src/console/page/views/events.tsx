import type { VNode } from 'preact';
import { roughly } from '../../../admin/wording.js';
import type { StatusFeed } from '../feeds.js';
import type { Field } from '../parts/action-dialog.js';
import { ActionButton } from '../parts/actions.js';
import { Card, Heading, line } from '../parts/basics.js';
import { Groups } from '../parts/groups.js';
import { Table } from '../parts/table.js';

export const REPLAY_FIELDS: Field[] = [
  { name: 'key', label: 'Only this key (optional)', type: 'text', parse: String },
  {
    name: 'since',
    label: 'Only since (optional)',
    type: 'datetime-local',
    parse: (text) => new Date(text).toISOString(),
  },
];

const STREAM_FIELD: Field = { name: 'stream', label: 'Stream', type: 'text', parse: String };

export function Events({ status }: { status: StatusFeed | undefined }): VNode {
  return (
    <>
      <Heading title="Events" />
      {status && (
        <Card title="Consumer groups">
          <Groups status={status} />
        </Card>
      )}
      {status?.outbox && (
        <Card
          title="Outbox"
          tools={
            <ActionButton
              action="events.replay"
              target={{ stream: '' }}
              fields={[STREAM_FIELD, ...REPLAY_FIELDS]}
            />
          }
        >
          <Table
            rows={status.outbox}
            idOf={(row) => row.stream}
            empty="Every event has been sent."
            columns={[
              ['Stream', (row) => row.stream],
              ['Unsent', ({ unsent }) => unsent, 'number'],
              ['Oldest', ({ oldestAge }) => roughly(oldestAge), 'number'],
              ['Refused', ({ refused }) => refused, 'number'],
              ["The broker's reason", ({ refusal }) => refusal && line(refusal), 'wide'],
            ]}
          />
        </Card>
      )}
    </>
  );
}
