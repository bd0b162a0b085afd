/** Finds a framework's private symbol on one of its objects. */
export function symbolOn(holder: object, name: string): symbol | undefined {
  return Object.getOwnPropertySymbols(holder).find(({ description }) => description === name);
}
