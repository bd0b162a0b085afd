// NATS and HTTP bridges write ce-; the AMQP binding writes cloudEvents_ or cloudEvents:.
const PREFIX = /^(ce[-_]|cloudevents[_:])/i;

/** The attributes in a message's headers, if it is a CloudEvent in binary mode. Each binding has its own `decode`. */
export function attributesOf<Value>(
  headers: readonly (readonly [name: string, value: Value | null | undefined])[],
  contentType: string | undefined,
  decode: (value: Value) => string,
): Record<string, string> | undefined {
  if (contentType?.toLowerCase().startsWith('application/cloudevents')) return undefined;
  const found = headers.flatMap(([name, value]) =>
    PREFIX.test(name) && value != null
      ? [[name.replace(PREFIX, '').toLowerCase(), decode(value)] as const]
      : [],
  );
  const attributes = Object.fromEntries(found);
  if (attributes.specversion === undefined) return undefined;
  return contentType ? { datacontenttype: contentType, ...attributes } : attributes;
}
