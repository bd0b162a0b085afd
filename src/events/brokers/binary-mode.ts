// NATS and HTTP bridges write ce-; the AMQP binding writes cloudEvents_ or cloudEvents:.
const PREFIX = /^(ce[-_]|cloudevents[_:])/i;

/** The attributes in a message's headers, if it is a CloudEvent in binary mode. */
export function attributesOf(
  headers: Iterable<readonly [name: string, value: unknown]>,
  contentType: string | undefined,
): Record<string, string> | undefined {
  if (contentType?.toLowerCase().startsWith('application/cloudevents')) return undefined;
  const found = [...headers]
    .filter(([name]) => PREFIX.test(name))
    .map(([name, value]) => [name.replace(PREFIX, '').toLowerCase(), String(value)] as const);
  const attributes = Object.fromEntries(found);
  if (attributes.specversion === undefined) return undefined;
  return contentType ? { datacontenttype: contentType, ...attributes } : attributes;
}
