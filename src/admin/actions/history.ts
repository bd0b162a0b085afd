import { orFalse, positiveDuration, readOptions } from '../../core/options.js';
import { countOlderRecords } from '../history.js';
import { counted } from '../wording.js';
import type { Performers } from './types.js';

const rules = { retention: orFalse(positiveDuration) };

export const historyActions: Performers<'history.retain'> = {
  // Its own record is the setting, so there is nothing more to write.
  async 'history.retain'(target, { db, dryRun }) {
    const { retention } = readOptions('history.retain', target, rules);
    const older = retention === false ? 0 : await countOlderRecords(db, retention);
    const warning = `Older than that, and so deleted: ${counted(older, 'record')}.`;
    return { matched: 1, changed: Number(!dryRun), warning: older > 0 ? warning : undefined };
  },
};
