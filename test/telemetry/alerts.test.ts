import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { fallback, memoryStore, rateLimit, standard } from 'trysail';
import { gracefulShutdown, idempotency, shed } from 'trysail/express';
import { defineJob, payload, startWorker } from 'trysail/jobs';
import { twoPhaseCommit } from 'trysail/two-phase';
import { expect, test } from 'vitest';
import { DURATIONS, READINGS } from '../../src/telemetry/metrics/catalog.js';
import { describeWith } from '../support/describe-with.js';
import { programPath } from '../support/programs.js';
import { usePostgres } from '../support/use-postgres.js';
import { openShop } from './shop.js';
import { type Sample, stopLater, useSdk } from './support.js';

const root = new URL('../../', import.meta.url);
const read = (path: string): string => readFileSync(new URL(path, root), 'utf8');
const all = (text: string, pattern: RegExp): string[] =>
  [...text.matchAll(pattern)].map(([, found]) => found ?? '');

const rules = read('examples/alerts/rules.yml');
const alerts = all(rules, /- alert: (\w+)/g);

test('each alert has a test and a section in the runbook', () => {
  expect(alerts.length).toBeGreaterThan(10);
  expect(all(read('docs/runbook.md'), /^### (\w+)$/gm)).toEqual(alerts);
  const tested = all(read('examples/alerts/rules.test.yml'), /alertname: (\w+)/g);
  expect([...new Set(tested)]).toEqual(alerts);
});

test('each metric is in the docs', () => {
  const page = read('docs/telemetry.md');
  const names = Object.keys({ ...READINGS, ...DURATIONS });
  expect(names.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

describeWith('promtool', 'the example rules', () => {
  test.each([
    ['check', 'rules.yml'],
    ['test', 'rules.test.yml'],
  ])('pass promtool %s rules', async (command, file) => {
    const cwd = new URL('examples/alerts/', root);
    const run = promisify(execFile)(programPath('promtool'), [command, 'rules', file], { cwd });
    expect((await run).stdout).toContain('SUCCESS');
  });
});

/** The selectors of the rules that no series matches, with the labels that they group by. */
function unmatched(text: string, samples: Sample[]): string[] {
  const selectors = [...text.matchAll(/by \(job,? ?([^)]*)\) \((?:\w+\()?(\w*)(?:\{(.*?)\})?/g)];
  expect(selectors).toHaveLength(all(text, /(?:sum|max) (by)/g).length);
  return selectors.flatMap(([whole, grouped = '', name, given = '']) => {
    const matchers = [...given.matchAll(/(\w+)=~?"(.*?)"/g)].map(([, label = '', value = '']) => ({
      label,
      values: value.split('|'),
    }));
    const series = samples
      .filter((sample) => !name || sample.name === name)
      .map((sample): Record<string, string> => ({ ...sample.labels, __name__: sample.name }))
      .filter((labels) => all(grouped, /(\w+)/g).every((label) => label in labels));
    const has = ({ label, values }: (typeof matchers)[number]): boolean =>
      values.every((value) => series.some((one) => RegExp(`^${value}$`).test(one[label] ?? '')));
    return series.length > 0 && matchers.every(has) ? [] : [whole];
  });
}

describeWith('postgres', 'the Prometheus exporter', () => {
  const postgres = usePostgres();

  test('emits every metric, label and label value that the rules use', async () => {
    const sdk = useSdk();
    const db = await postgres.open();
    const shop = await openShop(db, sdk);
    sdk.instrument([
      db,
      shop.parts,
      stopLater(
        await startWorker({
          db,
          job: defineJob('email', payload<number>()),
          transaction() {},
          schedules: [{ name: 'digest', cron: '@daily', data: 7 }],
        }),
      ),
      standard({ idempotent: true }),
      fallback(() => 0),
      rateLimit({ limit: 1, per: '1s' }),
      shed(),
      idempotency({ store: memoryStore(), scope: () => 'all' }),
      stopLater(gracefulShutdown(createServer(), { delay: 0, signals: [] })),
      stopLater(await twoPhaseCommit({ db, participants: { db } })),
    ]);
    await shop.place('first');
    await expect.poll(() => shop.charges, { timeout: 30_000 }).toHaveLength(1);
    await shop.parts.relay.stop();
    await shop.place('unsent');

    const samples = await sdk.scrape();
    expect(unmatched(rules, samples)).toEqual([]);
    for (const name of ['trysail_outbox_oldest', 'saga_name', 'half-open']) {
      expect(unmatched(rules.replaceAll(name, `${name}x`), samples)).not.toEqual([]);
    }
  });
});
