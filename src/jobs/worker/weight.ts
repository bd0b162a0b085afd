/** About the most bytes of heap that one byte of JSON comes to, as text and parsed: a list of empty objects. */
export const HEAVIEST = 24;

const SMALL = 1000;
const [COMMA, BRACKET, BRACE] = [0x2c, 0x5b, 0x7b];

/** Estimates the heap that a job of so many stored bytes takes while it runs. */
export function weigh(bytes: number, json = ''): number {
  if (bytes < SMALL) return bytes * HEAVIEST;
  let weight = 2 * bytes;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === COMMA) weight += 16;
    else if (code === BRACKET || code === BRACE) weight += 56;
  }
  return weight;
}
