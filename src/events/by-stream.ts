/** Sorts items by their stream, keeping their order within each. */
export function byStream<Item extends { stream: string }>(
  items: readonly Item[],
): Map<string, Item[]> {
  const streams = new Map<string, Item[]>();
  for (const item of items) {
    const others = streams.get(item.stream);
    if (others) others.push(item);
    else streams.set(item.stream, [item]);
  }
  return streams;
}
