import { type Command, Option } from 'commander';
import type { FeatureVersion } from '../../admin/features.js';
import { printBlock, printTable } from '../output.js';
import { currentActor, present, sourceOf, withSession } from '../session.js';

interface Flags {
  sql?: boolean;
  dryRun?: boolean;
  reason?: string;
}

export function addMigrate(program: Command): void {
  program
    .command('migrate')
    .description("create and upgrade Trysail's tables, or print the SQL for it")
    .argument('[features...]', 'such as outbox, consumer, sagas or jobs (default: all)')
    .option(
      '--sql',
      'print the SQL and run nothing: what the database lacks, or with no database all of it',
    )
    .addOption(new Option('--dry-run', 'list what would be migrated').conflicts('sql'))
    .option('-r, --reason <text>', 'why, for the record')
    .action(async (named: string[], { sql, dryRun, reason }: Flags, command: Command) => {
      const features = named.length > 0 ? named : undefined;
      if (sql) return printSql(command, features);
      const migrated = await withSession(command, ({ admin }) =>
        admin.migrate({ features, dryRun, reason, actor: currentActor() }),
      );
      present(command, { dryRun: dryRun === true, features: migrated }, printMigrated);
    });
}

async function printSql(command: Command, features: string[] | undefined): Promise<void> {
  const { pendingSql } = await import('../../admin/features.js');
  const sql = await (sourceOf(command) === undefined
    ? pendingSql(features)
    : withSession(command, ({ db }) => pendingSql(features, db)));
  present(command, { sql }, () => printBlock(sql || '-- Every table is up to date.'));
}

function printMigrated({
  dryRun,
  features,
}: {
  dryRun: boolean;
  features: FeatureVersion[];
}): void {
  printTable(
    features,
    {
      [dryRun ? 'would migrate' : 'migrated']: ({ feature }: FeatureVersion) => feature,
      from: ({ installed }) => installed,
      to: ({ latest }) => latest,
    },
    'Every table is up to date.',
  );
}
