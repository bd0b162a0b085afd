/** 10 under `npm run bench -- --large`, and otherwise 1. Each suite says what it multiplies. */
export const SCALE = Number(process.env.BENCH_SCALE ?? 1);

const WORDS = [
  'crème brûlée',
  'Tom\'s "best"',
  '抹茶ラテ',
  'plain flour',
  'line\nbreak',
  'café ☕',
];

/** Fields that bring a payload to about `bytes` of nested, varied JSON under `--large`, and otherwise none. */
export function padding(bytes: number): { lines?: object[] } {
  if (SCALE === 1) return {};
  const lineOf = (index: number): object => ({
    sku: (index * 2_654_435_761).toString(36),
    name: WORDS[index % WORDS.length],
    price: { net: ((index * 37) % 9999) / 100, tax: index % 3 === 0 ? null : 0.19 },
    gift: index % 5 === 0,
  });
  return { lines: Array.from({ length: Math.ceil(bytes / 90) }, (_, index) => lineOf(index + 1)) };
}
