import { openDatabase } from 'trysail/database';
import { startRelay } from 'trysail/events';
import type { Totals } from '../totals.js';
import { sendingBroker } from './http-broker.js';
import { pageViews } from './page-views.js';

/** Totals in analytics' own database. Each view and its event commit together. */
export async function publishedTotals(directory: string, eventsUrl: string): Promise<Totals> {
  const db = await openDatabase({ directory });
  await db.query('create table if not exists page (id text primary key, views integer not null)');
  await startRelay({ db, broker: sendingBroker(eventsUrl) });

  return {
    add: (id) =>
      db.transaction(async (tx) => {
        await tx.query(
          'insert into page values ($1, 1) on conflict (id) do update set views = page.views + 1',
          [id],
        );
        await pageViews.publish(tx, { key: id, type: 'viewed', data: { count: 1 } });
      }),

    async read(ids) {
      const { rows } = await db.query('select id, views from page where id = any($1)', [ids]);
      return Object.fromEntries(rows.map(({ id, views }) => [id, views]));
    },
  };
}
