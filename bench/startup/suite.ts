import { inFreshProcess, percentile, type Row, type Suite } from '../harness.js';

const script = new URL('import.js', import.meta.url);

async function importTimes(...names: string[]): Promise<Row> {
  const figures: Record<string, number> = {};
  for (const name of names) {
    const times: number[] = [];
    for (let round = 0; round < 7; round++) times.push(await inFreshProcess(script, name));
    figures[name] = percentile(times, 0.5);
  }
  return { work: `Importing \`${names[0]}\``, unit: 'ms', figures };
}

export default {
  title: 'Import time',
  method:
    'The median of seven imports, each in a fresh process. The two that need `pg` load it later, when a database is opened; their peers load it at once.',
  cases: {
    imports: async () => [
      await importTimes('trysail', 'cockatiel', 'opossum'),
      await importTimes('trysail/http', 'undici', 'axios'),
      await importTimes('trysail/events', 'pg-boss'),
      await importTimes('trysail/sagas', '@dbos-inc/dbos-sdk'),
    ],
  },
} satisfies Suite;
