import type { VNode } from 'preact';
import { figure } from '../../../admin/wording.js';
import { SAGA_STATUSES } from '../../../sagas/types.js';
import type { Status } from '../feeds.js';
import { linkTo } from '../route.js';
import { toneOf } from './basics.js';

interface Props {
  counts: Status['sagas'];
  /** Counts only sagas of this name. */
  name?: string | undefined;
  chosen?: string | undefined;
}

/** How many sagas have each status. Each is a link to those, and the chosen one a link back to all. */
export function SagaCounts({ counts, name, chosen }: Props): VNode {
  const groups = counts?.groups.filter((group) => (name ?? group.name) === group.name) ?? [];
  return (
    <div class="tiles">
      {SAGA_STATUSES.map((status) => {
        const count = groups.reduce(
          (sum, group) => sum + (group.status === status ? group.count : 0),
          0,
        );
        const isChosen = status === chosen;
        return (
          <a
            key={status}
            class={count > 0 ? toneOf(status) : 'none'}
            aria-current={isChosen}
            href={linkTo('sagas', { name, status: isChosen ? undefined : status })}
          >
            <b>{figure(count)}</b> {status}
          </a>
        );
      })}
    </div>
  );
}
