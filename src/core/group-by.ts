/** Sorts items into a list for each value of one field, in their order. Node 20 lacks `Map.groupBy`. */
export function groupBy<Item, Field extends keyof Item, Kept = Item>(
  items: readonly Item[],
  field: Field,
  keep: (item: Item) => Kept = (item) => item as unknown as Kept,
): Map<Item[Field], Kept[]> {
  const groups = new Map<Item[Field], Kept[]>();
  for (const item of items) {
    const group = groups.get(item[field]);
    if (group) group.push(keep(item));
    else groups.set(item[field], [keep(item)]);
  }
  return groups;
}
