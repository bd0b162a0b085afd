import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';
import { startService } from '../support/service.js';
import { startCast } from './cast.js';
import { readPages } from './pages.js';
import { indexPages } from './search-index.js';

function folderOf(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), 'trysail-search-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

it.each([
  '# Café notes\n\nText.\n',
  '\ufeff# Café notes\r\n\r\nText.',
  '\n\n#\u00a0Cafe\u0301  notes ##\rText.',
  'Café notes\n==========\nText.',
  '---\ntitle: "Café notes"\n---\n# Other\nText.',
  '---\ndraft: true\n---\n```sh\n# a comment\n```\n## Café notes\nText.',
])('finds the title and the words of %j', (source) => {
  const find = indexPages(readPages(folderOf({ 'a/Page.MD': source })));
  expect(find('CAFE text')).toEqual([{ id: 'a/Page.MD', title: 'Café notes' }]);
});

it('ranks a title first, needs every word, and skips what is not a page', () => {
  const folder = folderOf({
    'a.md': 'retry once',
    'b.md': '# Retry',
    'c.txt': 'retry',
    'node_modules/d.md': 'retry',
    '.git/e.md': 'retry',
  });
  const find = indexPages(readPages(folder));
  expect(find('retry').map((hit) => hit.title)).toEqual(['Retry', 'a']);
  expect([find('retry twice'), find('')]).toEqual([[], []]);
});

it('names a file that it cannot read, and a folder with nothing to search', async () => {
  expect(() => readPages(folderOf({ 'a.md': Buffer.from([0xe9]) }))).toThrow(/a\.md is not UTF-8/);
  const demo = ['--import', 'tsx', 'examples/run.ts', 'search', folderOf({})];
  await expect(promisify(execFile)(process.execPath, demo)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There are no Markdown files'),
  });
});

it('adds view counts, and answers without them when analytics hangs or dies', async () => {
  const analytics = await startService(new URL('analytics.ts', import.meta.url), {
    env: { PORT: '0' },
  });
  const env = { FOLDER: folderOf({ 'a.md': '# Retry' }), ANALYTICS_URL: analytics.url, PORT: '0' };
  const service = await startService(new URL('search.ts', import.meta.url), { env });
  onTestFinished(async () => {
    await Promise.all([analytics.stop(), service.stop()]);
  });
  const search = async () => (await fetch(`${service.url}/search?q=retry`)).json();
  const hit = { id: 'a.md', title: 'Retry' };

  await fetch(`${analytics.url}/views?ids=a.md`, { method: 'POST' });
  await expect.poll(search).toEqual({ results: [{ ...hit, views: 1 }], degraded: false });
  await fetch(`${analytics.url}/health/hung`, { method: 'POST' });
  expect(await search()).toEqual({ results: [{ ...hit, views: null }], degraded: true });
  await analytics.stop();
  expect(await search()).toEqual({ results: [{ ...hit, views: null }], degraded: true });
});

it('keeps view counts from a replica while analytics is dead', { timeout: 180_000 }, async () => {
  const cast = await startCast(folderOf({ 'a.md': '# Retry' }), true);
  onTestFinished(async () => {
    await cast.stop();
  });
  const search = async () => (await fetch(`${cast.replica?.url}/search?q=retry`)).json();
  const showing = (views: number) => ({
    results: [{ id: 'a.md', title: 'Retry', views }],
    degraded: false,
  });

  await cast.view('a.md');
  await expect.poll(search).toEqual(showing(1));
  expect(Object.keys(await cast.turn('killed'))).toEqual(['demo']);
  expect(await search()).toEqual(showing(1));
  await cast.turn('healthy');
  expect(await cast.view('a.md')).toBe(2);
  await expect.poll(search).toEqual(showing(2));
});
