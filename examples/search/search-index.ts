import type { Page } from './pages.js';

export interface Hit {
  id: string;
  title: string;
}

const TITLE_WEIGHT = 5;

/** Words without case or accents, so that "cafe" finds "Café". */
export function wordsOf(text: string): string[] {
  const plain = text.normalize('NFKD').replace(/\p{M}|\p{Cf}/gu, '');
  return plain.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** Returns a function that finds the pages with all of a query's words, best first. */
export function indexPages(pages: Page[]): (query: string, limit?: number) => Hit[] {
  const weights = new Map<string, Map<Page, number>>();
  const add = (page: Page, text: string, weight: number): void => {
    for (const word of wordsOf(text)) {
      const found = weights.get(word) ?? new Map<Page, number>();
      weights.set(word, found.set(page, (found.get(page) ?? 0) + weight));
    }
  };
  for (const page of pages) {
    add(page, page.title, TITLE_WEIGHT);
    add(page, page.text, 1);
  }

  return (query, limit = 5) => {
    const lists = wordsOf(query).map((word) => weights.get(word) ?? new Map<Page, number>());
    // A word counts for more the more often a page has it, and the fewer pages do.
    const score = (page: Page): number =>
      lists.reduce(
        (sum, list) => sum + Math.log1p(list.get(page) ?? 0) * Math.log1p(pages.length / list.size),
        0,
      );
    return [...(lists[0]?.keys() ?? [])]
      .filter((page) => lists.every((list) => list.has(page)))
      .sort((a, b) => score(b) - score(a))
      .slice(0, limit)
      .map(({ id, title }) => ({ id, title }));
  };
}
