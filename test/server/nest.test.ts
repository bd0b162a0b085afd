import 'reflect-metadata';
import { createServer } from 'node:http';
import { Controller, Get, Module, Post, UseFilters, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { memoryStore, Refusal } from 'trysail';
import type { HttpClient } from 'trysail/http';
import { httpClientToken, InjectHttpClient, idempotency, TrysailModule } from 'trysail/nest';
import { expect, it, onTestFinished } from 'vitest';
import { running } from './support/express.js';
import { quietLogger, send } from './support/requests.js';

const QUIET = { logger: false, abortOnError: false } as const;

async function echo(): Promise<string> {
  const service = await running(
    createServer((request, response) =>
      response.end(`${request.url} ${String(request.headers['x-from'])}`),
    ),
  );
  onTestFinished(() => service.close());
  return service.url;
}

it('injects each client by its name into any module, and closes them on shutdown', async () => {
  const url = await echo();
  const clients = { bank: { baseUrl: `${url}/bank` }, search: { baseUrl: `${url}/search` } };

  @Controller()
  class Routes {
    constructor(
      @InjectHttpClient<typeof clients>('bank') private readonly bank: HttpClient,
      @InjectHttpClient<typeof clients>('search') private readonly search: HttpClient,
    ) {}

    @Get('work')
    async work() {
      return [(await this.bank.get('/a')).data, (await this.search.get('/b')).data];
    }
  }
  @Module({ controllers: [Routes] })
  class Feature {}
  @Module({
    imports: [
      TrysailModule.forRoot({ clients, defaults: { headers: { 'x-from': 'shop' } } }),
      Feature,
    ],
  })
  class Root {}

  const app = await NestFactory.create(Root, QUIET);
  await app.listen(0, '127.0.0.1');
  const bank = app.get<HttpClient>(httpClientToken('bank'));
  expect((await send(await app.getUrl(), { method: 'GET' })).json).toEqual([
    '/bank/a shop',
    '/search/b shop',
  ]);
  await app.close();
  await expect(bank.get('/a')).rejects.toThrow(/closed/);
});

it('takes options from other providers, and names a client that they lack', async () => {
  const url = await echo();
  @Module({ providers: [{ provide: 'URL', useValue: url }], exports: ['URL'] })
  class Settings {}
  const create = (names: string[]) =>
    NestFactory.createApplicationContext(
      TrysailModule.forRootAsync({
        names,
        imports: [Settings],
        inject: ['URL'],
        useFactory: async (baseUrl: string) => ({ clients: { bank: { baseUrl } } }),
      }),
      QUIET,
    );

  const app = await create(['bank']);
  onTestFinished(() => app.close());
  expect((await app.get<HttpClient>(httpClientToken('bank')).get('/a')).status).toBe(200);
  await expect(create(['bank', 'search'])).rejects.toThrow('no options for the client "search"');
});

it('sees the errors of handlers and guards with app.use alone', async () => {
  let runs = 0;
  @Controller()
  class Routes {
    @Post('work')
    @UseFilters({
      catch: (error: any, host: any) => host.getArgByIndex(1).sendStatus(error.status),
    })
    work() {
      runs++;
      throw Object.assign(new Error('Too many.'), { status: 429 });
    }

    @Post('guarded')
    @UseGuards({ canActivate: () => Promise.reject(new Refusal('Closed.')) })
    guarded() {}
  }
  @Module({ controllers: [Routes] })
  class Root {}

  const app = await NestFactory.create(Root, QUIET);
  onTestFinished(() => app.close());
  app.use(idempotency({ scope: () => 'alice', store: memoryStore(), logger: quietLogger() }));
  await app.listen(0, '127.0.0.1');
  const url = await app.getUrl();
  for (const status of [429, 500]) expect((await send(url, { key: 'k' })).status).toBe(status);
  expect(runs).toBe(1);
  expect((await send(url, { path: '/guarded' })).json).toMatchObject({ status: 422 });
});
