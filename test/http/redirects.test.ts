import { outcomeOf } from 'trysail';
import { expect, it } from 'vitest';
import { clientFor, deadAddress, failure, ok, reply, serve } from './support.js';

it.each([
  [301, 'POST', 'GET'],
  [302, 'POST', 'GET'],
  [302, 'PUT', 'PUT'],
  [303, 'PUT', 'GET'],
  [307, 'POST', 'POST'],
  [308, 'PATCH', 'PATCH'],
])('follows a %i after %s with %s', async (status, method, next) => {
  const server = await serve(reply(status, { location: '../new?a=1#top' }, 'Moved'), ok);
  await clientFor(server, { headers: { 'x-api-key': 'k' } }).request('/a/old', { method, json: 1 });
  const { headers, ...second } = server.received[1] ?? {};
  expect(second).toMatchObject({ method: next, url: '/new?a=1', body: next === 'GET' ? '' : '1' });
  expect(headers?.['content-type']).toBe(next === 'GET' ? undefined : 'application/json');
  expect(headers?.['x-api-key']).toBe('k');
});

it.each([303, 307])(
  'keeps the doubt over a POST sent on by a %i to a dead address',
  async (status) => {
    const server = await serve(reply(status, { location: await deadAddress() }));
    expect(outcomeOf(await failure(clientFor(server).post('/')))).toBe('unknown');
    expect(server.received).toHaveLength(1);
  },
);

it.each([404, 429])('does not let a %i from the result page speak for the POST', async (status) => {
  const server = await serve(reply(303, { location: '/result' }), reply(status));
  expect(outcomeOf(await failure(clientFor(server).post('/')))).toBe('unknown');
  expect(server.received).toHaveLength(2);
});

it('sends no credentials to another origin, nor after coming back from one', async () => {
  const home = await serve((response) => response.writeHead(307, { location: away.url }).end(), ok);
  const away: { url: string; received: object[] } = await serve(reply(307, { location: home.url }));
  const url = home.url.replace('//', '//user:secret@');
  const client = clientFor({ url }, { headers: () => ({ 'x-api-key': 'secret' }) });
  await client.get('/', { headers: { cookie: 'secret', host: 'secret', accept: 'text/csv' } });
  const [first, ...later] = [home.received[0], away.received[0], home.received[1]].map(
    (each: any) => each.headers,
  );
  expect(first).toMatchObject({ authorization: `Basic ${btoa('user:secret')}`, cookie: 'secret' });
  for (const headers of later) {
    expect(headers.accept).toBe('text/csv');
    expect(JSON.stringify(headers)).not.toMatch(/secret|authorization/);
  }
});

it.each([
  ['a loop', '/', 21],
  ['another scheme', 'data:text/plain,hello', 1],
  ['a malformed address', 'http://[', 1],
])('stops at %s, and does not try again', async (_, location, requests) => {
  const server = await serve(reply(302, { location }));
  expect((await failure(clientFor(server).get('/'))).code).toBe('REDIRECT_FAILED');
  expect(server.received).toHaveLength(requests);
});

it('returns or refuses a redirect when asked to', async () => {
  const client = clientFor(await serve(reply(302, { location: '/new' })));
  const manual = await client.get('/', { redirect: 'manual' });
  expect([manual.status, manual.headers.location]).toEqual([302, '/new']);
  expect((await failure(client.get('/', { redirect: 'error' }))).code).toBe('REDIRECT_FAILED');
});
