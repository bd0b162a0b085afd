import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { circuitBreaker, pipeline, timeout } from 'trysail';
import { createConsole, type StartConsoleOptions, startConsole } from 'trysail/console';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { describeWith } from '../support/describe-with.js';
import { programPath } from '../support/programs.js';
import { usePostgres } from '../support/use-postgres.js';
import { launch } from './command.js';
import { buildPage, createScene, quiet } from './scene.js';

const GROUP = '#/group?stream=accounts&group=ledger';

const shows = (page: Page, text: string | RegExp) =>
  expect.poll(() => page.locator('body').innerText()).toMatch(text);

/** Presses Tab until `target` has the focus, and then Enter. */
async function reachByKeyboard(page: Page, target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; (await target.and(page.locator(':focus')).count()) === 0; presses++) {
    expect(presses).toBeLessThan(40);
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
}

describeWith(['postgres', 'chromium'], 'the console in a browser', () => {
  const postgres = usePostgres();
  let browser: Browser;
  beforeAll(async () => {
    buildPage();
    browser = await chromium.launch({ executablePath: programPath('chromium') });
  });
  afterAll(() => browser?.close());

  /** Opens a page, and fails the test if it throws, breaks its policy or asks another machine for anything. */
  async function visit(url: string): Promise<Page> {
    const page = await browser.newPage({ colorScheme: 'dark' });
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on(
      'console',
      (message) => message.text().includes('Content Security') && faults.push(message.text()),
    );
    page.on(
      'request',
      (request) => request.url().startsWith('http://127.0.0.1:') || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  async function open(options: StartConsoleOptions, place?: string) {
    const served = await startConsole({ logger: quiet, ...options });
    onTestFinished(() => served.stop());
    const page = await visit(served.url);
    if (place) await page.goto(new URL(place, served.url).href);
    return { page, served };
  }

  it('gets from a problem to a skipped event by keyboard alone', async () => {
    const { db, admin, block, handled } = await createScene(postgres);
    await block(['alice']);
    const { page } = await open({ db, actor: 'on-call' });
    await reachByKeyboard(page, page.getByRole('link', { name: '1 key blocked' }));
    await reachByKeyboard(page, page.getByRole('link', { name: 'alice' }));
    await shows(page, /The ledger is closed\.[\s\S]*after alice/);

    await reachByKeyboard(page, page.getByRole('button', { name: 'Skip', exact: true }));
    await shows(page, 'Skip 1 key?');
    await page.keyboard.press('Escape');
    await page.keyboard.press('Enter');
    await shows(page, 'Skip 1 key?');
    // With no reason yet, this must do nothing.
    await page.keyboard.press('Enter');
    await page.keyboard.type('Bad deposit\n');
    await expect.poll(() => handled).toEqual(['after alice']);
    await shows(page, 'Skip: done for 1 key.');
    await reachByKeyboard(page, page.getByRole('link', { name: 'History' }));
    await shows(page, /on-call\s+events\.skip[\s\S]*Bad deposit/);
    expect((await admin.history()).items).toHaveLength(1);
  });

  it('keeps a dialog that is opened before the last one has reported its closing', async () => {
    const { db, block } = await createScene(postgres);
    await block(['alice']);
    const { page } = await open({ db }, GROUP);
    await page.getByRole('link', { name: 'alice' }).click();
    await page.getByRole('button', { name: 'Skip', exact: true }).click();
    await shows(page, 'Skip 1 key?');
    await page.evaluate(`new Promise((resolve) => {
      const dialog = document.querySelector('dialog');
      dialog.addEventListener('close', () => setTimeout(resolve));
      dialog.close();
      document.activeElement.click();
    })`);
    expect(await page.locator('dialog[open]').count()).toBe(1);
  });

  it('shows hostile keys, payloads and errors as text', async () => {
    const { db, block, stick } = await createScene(postgres);
    const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
    const key = `${markup}#?&=/%\u202e`;
    await Promise.all([block([key], markup), stick(markup, markup)]);
    const { page } = await open({ db }, GROUP);
    await page.getByRole('link', { name: `${markup}#?&=/%\\u202e` }).click();
    await shows(page, `{"note":"${markup}"`);
    expect(await page.locator('main img, main script').count()).toBe(0);
    await page.getByRole('link', { name: 'Sagas' }).click();
    await page.getByRole('link', { name: markup }).click();
    await shows(page, `unknown: ${markup}`);
    expect(await page.locator('main img, main script').count()).toBe(0);
  });

  it('pages and filters blocked keys, and acts only on those that pass the filter', async () => {
    const { db, block, blockedKeys } = await createScene(postgres);
    await block(Array.from({ length: 27 }, (_, index) => `key-${10 + index}`));
    await block(['odd'], 'No such currency.');
    const { page } = await open({ db }, GROUP);
    await page.getByRole('button', { name: 'Next' }).click();
    await expect
      .poll(() => page.locator('tbody a').allInnerTexts())
      .toEqual(['key-35', 'key-36', 'odd']);
    await page.getByLabel('Filter by error').fill('currency');
    await page.keyboard.press('Enter');
    await expect.poll(() => page.locator('tbody a').allInnerTexts()).toEqual(['odd']);
    await page.getByRole('button', { name: 'Skip all' }).click();
    await shows(page, 'Skip 1 key?');
    await page.keyboard.type('Withdrawn currency\n');
    await expect.poll(blockedKeys).toBe(27);
  });

  it("draws a saga's steps and undos in order, and retries it", async () => {
    const { db, stick, mend } = await createScene(postgres);
    await stick('order-1');
    const { page } = await open({ db }, '#/saga?id=order-1');
    await expect
      .poll(() => page.locator('.timeline .name').allInnerTexts())
      .toEqual(['reserve', 'charge', 'undo reserve']);
    mend();
    await page.getByRole('button', { name: 'Retry' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Retry' }).click();
    await expect.poll(() => page.locator('.heading .badge').innerText()).toBe('compensated');
  });

  it('plots a policy live, keeps the chosen theme, and says when the server has gone', async () => {
    const breaker = circuitBreaker();
    const { page, served } = await open({
      policies: { search: pipeline(breaker, timeout('250ms')) },
    });
    await shows(page, /breaker closed[\s\S]*timeout\s+250ms/);
    breaker.isolate();
    await shows(page, 'breaker open');
    expect(await page.locator('canvas').count()).toBe(2);
    await page.getByRole('button', { name: 'Light theme' }).click();
    await page.reload();
    await shows(page, 'Dark theme');
    expect(await page.locator('html').getAttribute('data-theme')).toBe('light');
    await served.stop();
    await shows(page, 'not answering');
  });

  it('hides its token, shows nothing without it, and offers no action when read-only', async () => {
    const { db, block } = await createScene(postgres);
    await block(['alice']);
    const { page } = await open({ db, readOnly: true });
    await page.getByRole('link', { name: '1 key blocked' }).click();
    await shows(page, 'alice');
    expect(page.url()).not.toContain('token');
    expect(await page.locator('main button').count()).toBe(0);
    const stranger = await visit(page.url());
    await shows(stranger, 'You are not allowed');
    expect(await stranger.content()).not.toContain('alice');
  });

  it('refuses a page of another origin, even in an app that allows every origin', async () => {
    const { db, admin } = await createScene(postgres);
    const ops = createConsole({ db, authorize: () => true });
    const [app, other] = await Promise.all(
      [0, 1].map(async () => {
        const server = createServer((request, response) => {
          response
            .setHeader('access-control-allow-origin', '*')
            .setHeader('access-control-allow-headers', '*');
          if (request.method !== 'OPTIONS' && request.url?.startsWith('/ops'))
            ops.node(request, response);
          else response.end('Another page');
        }).listen(0, '127.0.0.1');
        onTestFinished(() => server.close().closeAllConnections());
        await once(server, 'listening');
        return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      }),
    );
    const page = await visit(`${other}/`);
    const status = await page.evaluate(async (url) => {
      const body = JSON.stringify({
        action: 'events.pause',
        target: { stream: 'accounts', group: 'ledger' },
      });
      return (await fetch(url, { method: 'POST', headers: { 'x-trysail-console': '1' }, body }))
        .status;
    }, `${app}/ops?act`);
    expect([status, (await admin.history()).items]).toEqual([403, []]);
    await page.goto(`${app}/ops`);
    await shows(page, 'accounts/ledger');
  });

  it('shows the demo with a blocked key, a stuck saga and a breaker that has opened', async () => {
    const { printed } = launch(
      [process.execPath, '--import', 'tsx', 'examples/console/main.ts'],
      undefined,
      { MINUTES: '2' },
    );
    await expect.poll(() => printed.out, { timeout: 60_000 }).toContain('#token=');
    const page = await visit(/http\S+/.exec(printed.out)?.[0] ?? '');
    await shows(page, /1 key blocked[\s\S]*1 saga stuck[\s\S]*breaker of analytics/);
    expect(printed.err).toBe('');
  }, 120_000);
});
