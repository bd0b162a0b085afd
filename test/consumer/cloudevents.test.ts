import { CloudEvent, HTTP } from 'cloudevents';
import { expect, test, vi } from 'vitest';
import { parseEnvelope } from '../../src/events/envelope/parse.js';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../support/use-postgres.js';
import { createWorld } from './world.js';

const REQUIRED = { specversion: '1.0', id: '1', source: '/shop', type: 'noted' };
const binary = (body: Buffer, more: object = {}) =>
  parseEnvelope({ body, attributes: { ...REQUIRED, ...more } });

test.each(['{"a":1}', 'not JSON'])('binary data with no content type stays bytes: %s', (text) => {
  const body = Buffer.from(text);

  expect(binary(body)).toMatchObject({ kind: 'plain', data: body, datacontenttype: undefined });
});

test('one of Trysail’s own events is JSON, though a bridge gave it no content type', () => {
  const ordered = { trysail: 'event/1', partitionkey: 'a', sequence: '1' };

  expect(binary(Buffer.from('{"a":1}'), ordered)).toMatchObject({ kind: 'event', data: { a: 1 } });
});

test('binary text is read in its charset', () => {
  const body = Buffer.from('café', 'latin1');
  const inCharset = (name: string) =>
    binary(body, { datacontenttype: `Text/plain; charset=${name}` });

  expect(inCharset('"ISO-8859-1"')).toMatchObject({ data: 'café' });
  expect(inCharset('none')).toMatchObject({ reason: expect.stringContaining('as "none"') });
});

test('a megabyte of bytes is read, and read again from where it was parked', () => {
  const body = Buffer.alloc(1_000_000, 0xff);

  const envelope = binary(body, { datacontenttype: 'image/png' });

  const again = parseEnvelope((envelope as { text: string }).text);
  expect([envelope.kind, again.kind]).toEqual(['plain', 'plain']);
  expect(body.equals((again as { data: Buffer }).data)).toBe(true);
});

describeWith('postgres', 'a handler', () => {
  const pg = usePostgres();

  test('sees the source and extensions', async () => {
    const world = await createWorld(await pg.open());
    const noted = vi.fn();
    const ledger = await world.start({ handlers: { noted } });
    const optional = { subject: 'a', datacontenttype: 'text/plain', dataschema: 'urn:note' };
    const extensions = { tenant: 'acme', priority: 3, urgent: false, sequence: '07' };
    const event = new CloudEvent({ ...REQUIRED, ...optional, ...extensions, data: 'hello' });

    await world.send(HTTP.structured(event).body as string);
    await ledger.idle();
    await world.send(world.producer.event('a', 1, 'noted'));
    await ledger.idle();

    const [theirs, ours] = noted.mock.calls.map(([received]) => received);
    expect(theirs).toMatchObject({ source: '/shop', ...optional, data: 'hello' });
    expect(ours).toMatchObject({ source: '/trysail/accounts' });
    expect([theirs.extensions, ours.extensions]).toEqual([extensions, {}]);
  });
});
