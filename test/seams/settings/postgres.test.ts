import pg from 'pg';
import { openDatabase } from 'trysail/database';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../support/describe-with.js';
import { queryOnce } from '../../support/postgres.js';
import { usePostgres } from '../../support/use-postgres.js';
import { POOLED_ROWS, ROWS, type Row } from './postgres-rows.js';
import { CREATE_EFFECTS, playScenario } from './scenario.js';

describeWith('postgres', 'one scenario under each setting', () => {
  const postgres = usePostgres({ tls: true, settings: { wal_level: 'logical', fsync: 'off' } });

  async function start(row: Row): Promise<void> {
    const direct = await postgres.server.createDatabase(row.create);
    await queryOnce(direct, CREATE_EFFECTS);
    for (const [name, value] of Object.entries(row.settings ?? {})) {
      const database = new URL(direct).pathname.slice(1);
      await queryOnce(postgres.server.url, `alter database ${database} set ${name} = '${value}'`);
    }
    const url = (await row.prepare?.(direct)) ?? direct;
    const pool = row.pool && new pg.Pool({ connectionString: url, ...row.pool });
    onTestFinished(() => pool?.end());
    const db = await openDatabase(pool ?? url);
    onTestFinished(() => db.close());
    await playScenario(db);
  }

  const play = ([, row]: [string, Row]) =>
    row.refused ? expect(start(row)).rejects.toThrow(row.refused) : start(row);

  describe('directly', () => test.for(ROWS)('%s', play));
  describeWith('pgbouncer', 'behind PgBouncer', () => test.for(POOLED_ROWS)('%s', play));
});
