import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import express5 from 'express';
import { memoryStore, Refusal, TrysailError } from 'trysail';
import { type IdempotencyOptions, idempotency, problems } from 'trysail/express';
import { describe, expect, it, onTestFinished } from 'vitest';
import { adapt } from '../../src/server/express/adapt.js';
import { express4, running } from './support/express.js';
import { quietLogger, type Sent, send } from './support/requests.js';

// The copy that Nest's uploads go through.
const multer = createRequire(createRequire(import.meta.url).resolve('@nestjs/platform-express'))(
  'multer',
);

describe.each([
  ['Express 4', express4],
  ['Express 5', express5],
])('on %s', (_, express) => {
  async function start(build: (app: express5.Express) => unknown) {
    const app = express().set('env', 'test');
    build(app);
    const started = await running(createServer(app));
    onTestFinished(() => started.close());
    return Object.assign((sent: Sent) => send(started.url, sent), started);
  }
  const keys = (options: Partial<IdempotencyOptions<express5.Request>> = {}) =>
    idempotency({ scope: (request) => request.get('x-caller'), store: memoryStore(), ...options });

  it('compares a body that no parser has read yet, and leaves it for the parser', async () => {
    let runs = 0;
    const post = await start((app) =>
      app.use(
        keys({ maxBodySize: 500_000 }),
        express.json({ limit: '1mb' }),
        (request, response) => {
          response.json({ run: ++runs, body: request.body });
        },
      ),
    );
    const long = { text: 'x'.repeat(400_000) };
    expect((await post({ key: 'long', json: long })).json).toEqual({ run: 1, body: long });
    expect((await post({ key: 'k', body: ['{"a":1,', '"b":2}'] })).json).toEqual({
      run: 2,
      body: { a: 1, b: 2 },
    });
    expect((await post({ key: 'k', json: { b: 2, a: 1 } })).json.run).toBe(2);
    expect((await post({ key: 'k', json: { b: 2, a: 2 } })).status).toBe(422);
    expect(
      (await post({ key: 'empty', body: [], headers: { 'transfer-encoding': 'chunked' } })).json
        .run,
    ).toBe(3);
    expect((await post({ key: 'over', body: ['"', 'x'.repeat(500_000), '"'] })).status).toBe(413);

    await post({ key: 'digits', body: '{"id":9007199254740993}' });
    expect((await post({ key: 'digits', body: '{"id":9007199254740992}' })).status).toBe(422);
  });

  it('takes a form encoded twice for the same request', async () => {
    let runs = 0;
    const { url } = await start((app) =>
      app.use(keys(), (_request, response) => void response.json(++runs)),
    );
    const upload = (content: string): Promise<Response> => {
      const body = new FormData();
      body.set('file', new Blob([content]), 'a.txt');
      return fetch(url, {
        method: 'POST',
        body,
        headers: { 'idempotency-key': 'k', 'x-caller': 'alice' },
      });
    };
    expect([
      (await upload('a')).status,
      (await upload('a')).status,
      (await upload('b')).status,
      runs,
    ]).toEqual([200, 200, 422, 1]);
  });

  it('replays what was written by hand, with fresh headers from earlier middleware', async () => {
    let requests = 0;
    const post = await start((app) =>
      app
        .use((_request, response, next) => {
          response.set('x-request-id', String(++requests));
          next();
        })
        .use(keys(), (_request, response) => {
          response.writeHead(202, 'Taken', ['X-Part', 'a', 'X-Part', 'b']);
          response.write('6869', 'hex', () => response.end(Buffer.from('!')));
        }),
    );
    for (const id of ['1', '2']) {
      expect(await post({ key: 'k' })).toMatchObject({
        status: 202,
        headers: { 'x-part': 'a, b', 'x-request-id': id },
        bytes: Buffer.from('hi!'),
      });
    }
  });

  it.for([undefined, null, 0, '', false])(
    'leaves a key in doubt if its handler throws %j at once',
    async (thrown) => {
      let runs = 0;
      const post = await start((app) =>
        app.post(/.*/, keys({ logger: quietLogger() }), () => {
          runs++;
          throw thrown;
        }),
      );
      expect((await post({ key: 'k' })).status).toBe(500);
      expect((await post({ key: 'k' })).json.code).toBe('IDEMPOTENCY_OUTCOME_UNKNOWN');
      expect(runs).toBe(1);
    },
  );

  it('tells uploads apart by the files that Multer has taken', async () => {
    const { url } = await start((app) =>
      app.use(multer().any(), keys({ scope: () => 'alice' }), (_request, response) => {
        response.sendStatus(201);
      }),
    );
    const upload = async (text: string) => {
      const body = new FormData();
      body.set('report', new Blob([text]), 'report.txt');
      return (await fetch(url, { method: 'POST', headers: { 'idempotency-key': 'k' }, body }))
        .status;
    };
    expect([await upload('one'), await upload('two'), await upload('one')]).toEqual([
      201, 422, 201,
    ]);
  });

  it('keeps a header that later middleware adds at the last moment', async () => {
    const post = await start((app) =>
      app.use(keys(), (_request, response) => {
        const writeHead = response.writeHead.bind(response);
        response.writeHead = (status: number) => writeHead(status, { 'set-cookie': 'session=1' });
        response.write('a', () => response.end());
      }),
    );
    for (const _attempt of [1, 2])
      expect((await post({ key: 'k' })).headers['set-cookie']).toEqual(['session=1']);
  });

  it('replays through middleware that rewrites responses as it first went, behind one of ours too', async () => {
    let requests = 0;
    const envelope: express5.RequestHandler = (_request, response, next) => {
      const end = response.end.bind(response);
      const request = ++requests;
      response.end = (body: unknown) => {
        response.removeHeader('content-length');
        return end(`{"request":${request},"data":${String(body)}}`);
      };
      next();
    };
    const post = await start((app) =>
      app.use(problems(), envelope, keys(), (_request, response) => {
        response.type('json').end('1');
      }),
    );
    expect((await post({ key: 'k' })).json).toEqual({ request: 1, data: 1 });
    expect((await post({ key: 'k' })).json).toEqual({ request: 2, data: 1 });
  });

  it('lets a stream of events through as it is written', async () => {
    const { url } = await start((app) =>
      app.use(
        keys(),
        (_request, response) => void response.type('text/event-stream').write('data: 1\n\n'),
      ),
    );
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'idempotency-key': 'k', 'x-caller': 'alice' },
    });
    expect(Buffer.from((await response.body?.getReader().read())?.value ?? []).toString()).toBe(
      'data: 1\n\n',
    );
  });

  it('leaves the key in doubt at once when a handler fails in the middle of its body', async () => {
    const middleware = keys();
    const post = await start((app) =>
      app.use(middleware, (_request, response) => {
        response.write('[');
        throw new Error('Half written.');
      }),
    );
    await expect(post({ key: 'k' })).rejects.toThrow();
    await expect.poll(() => middleware.stats().doubted).toBe(1);
  });

  it("screens a downstream error that a mounted application's own handler answers", async () => {
    const theirs = Object.assign(
      new TrysailError('429', { code: 'HTTP_STATUS', outcome: 'not-run' }),
      { status: 429 },
    );
    const echo: express5.ErrorRequestHandler = (error, _request, response, _next) =>
      void response.sendStatus(error.status);
    const inner = express()
      .use((_request, _response, next) => next(theirs))
      .use(echo);
    const post = await start((app) => app.use('/work', keys()).use(inner));
    expect([(await post({})).status, (await post({ path: '/unguarded' })).status]).toEqual([
      502, 429,
    ]);
  });

  it('gives its default answer to what error handlers pass on, even one that is added late', async () => {
    let application: express5.Express;
    const post = await start((app) => {
      application = app.use(problems(), (request) => {
        throw request.path === '/work' ? new Refusal('No.') : new RangeError('Too many.');
      });
    });
    expect((await post({})).status).toBe(422);
    application!.use(((error, request, response, next) => {
      if (request.get('x-caller') === 'bob') response.sendStatus(500);
      else next(error instanceof RangeError ? new Refusal('At most 5.', { code: 'RANGE' }) : error);
    }) as express5.ErrorRequestHandler);
    expect((await post({ caller: 'bob' })).status).toBe(500);
    expect((await post({})).status).toBe(422);
    expect((await post({ path: '/other' })).json).toMatchObject({ status: 422, code: 'RANGE' });
  });

  it('refuses two middlewares on one request, unless the outer one skips it', async () => {
    const outer = keys({ skip: (request) => request.path === '/skipped' });
    const post = await start((app) =>
      app.use(outer, keys(), (_request, response) => void response.json({})),
    );
    expect((await post({ key: 'a' })).bytes.toString()).toContain('Two idempotency middlewares');
    expect((await post({ key: 'b', path: '/skipped' })).status).toBe(200);
  });

  it('reports the close of every pipelined request when their connection drops', async () => {
    const closes: boolean[] = [];
    let seen = 0;
    const watcher = adapt({
      controls: {},
      handle(exchange) {
        seen++;
        exchange.response.onClose((sent) => closes.push(sent));
      },
    });
    const { url } = await start((app) => app.use(watcher));
    const socket = connect(Number(new URL(url).port), '127.0.0.1');
    socket.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(15));
    await expect.poll(() => seen).toBe(15);
    socket.destroy();
    await expect.poll(() => closes).toEqual(Array(15).fill(false));
  });
});
