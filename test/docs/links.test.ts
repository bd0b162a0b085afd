import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { pages } from './snippets.js';

const prose = (page: string): string =>
  readFileSync(page, 'utf8').replace(/^ *```.*?^ *```/gms, '');

function anchorsOf(page: string): string[] {
  const headings = [...prose(page).matchAll(/^#+ (.*)$/gm)].map((match) => match[1] ?? '');
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, '')
      .replaceAll(' ', '-'),
  );
}

function linksOf(page: string): { file: string; anchor: string | undefined }[] {
  return [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(
    ([, path, anchor]) => ({
      file: path ? join(dirname(page), path) : page,
      anchor,
    }),
  );
}

test('every link leads to a file, and to a heading in it', () => {
  const broken = pages().flatMap((page) =>
    linksOf(page)
      .filter(
        ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)),
      )
      .map(({ file, anchor = '' }) => `${page}: ${file}#${anchor}`),
  );
  expect(broken).toEqual([]);
});

test('every page is listed in the README or in the index of policies', () => {
  const listed = ['README.md', 'docs/policies/README.md'].flatMap(linksOf).map(({ file }) => file);
  expect(pages().filter((page) => page !== 'README.md' && !listed.includes(page))).toEqual([]);
});
