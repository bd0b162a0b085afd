import type { VNode } from 'preact';
import type { About, PolicyView } from '../../protocol.js';
import type { StatusFeed } from '../feeds.js';
import type { Route } from '../route.js';
import { Events } from './events.js';
import { GroupView } from './group.js';
import { History } from './history.js';
import { KeyView } from './key.js';
import { Overview } from './overview.js';
import { Policies } from './policies.js';
import { SagaView } from './saga.js';
import { Sagas } from './sagas.js';

interface Props {
  route: Route;
  about: About;
  status: StatusFeed | undefined;
  policies: PolicyView[];
}

/** The view that the address names, or else the overview. */
export function View({ route: { view, params }, about, status, policies }: Props): VNode {
  const { stream = '', group = '', key = '', id = '' } = params;
  switch (view) {
    case 'policies':
      return <Policies policies={policies} />;
    case 'events':
      return <Events status={status} />;
    case 'group':
      return <GroupView name={{ stream, group }} params={params} status={status} />;
    case 'key':
      return <KeyView target={{ stream, group, key }} />;
    case 'sagas':
      return <Sagas params={params} counts={status?.sagas} />;
    case 'saga':
      return <SagaView id={id} />;
    case 'history':
      return <History />;
    default:
      return <Overview about={about} status={status} policies={policies} />;
  }
}
