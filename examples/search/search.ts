// The search service: GET /search?q=WORDS. VIEWS chooses the file in views/ that counts views.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { readPages } from './pages.js';
import { indexPages } from './search-index.js';
import type { CountViews } from './views/count-views.js';

const { FOLDER = 'docs', VIEWS = 'trysail', PORT = '0' } = process.env;
const { ANALYTICS_URL = 'http://127.0.0.1:4001' } = process.env;

const find = indexPages(readPages(FOLDER));
const countViews: CountViews = await (await import(`./views/${VIEWS}.js`)).connect(ANALYTICS_URL);

async function search(query: string): Promise<object> {
  const hits = find(query);
  const views = hits.length > 0 ? await countViews(hits.map((hit) => hit.id)) : {};
  const results = hits.map((hit) => ({ ...hit, views: views ? (views[hit.id] ?? 0) : null }));
  return { results, degraded: views === undefined };
}

const server = createServer(async (request, response) => {
  const [path, parameters] = (request.url ?? '').split(/\?(.*)/);
  const query = new URLSearchParams(parameters).get('q');
  const [status, body] =
    path === '/search' && query !== null
      ? [200, await search(query)]
      : [404, { error: 'Try /search?q=WORDS' }];
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});

server.listen(Number(PORT), '127.0.0.1', () => {
  console.log(`Search is at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
