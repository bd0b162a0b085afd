// Webhooks to three customers: one is down, one has a huge backlog, and the worker is killed.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { type Service, startService } from '../support/service.js';
import { printTable } from '../support/table.js';
import { Customer } from './customer.js';
import type { Webhook } from './sender.js';

const BACKLOG = 4000;

const DATA = mkdtempSync(join(tmpdir(), 'trysail-webhooks-'));
process.on('exit', () => rmSync(DATA, { recursive: true, force: true }));
const startSender = (): Promise<Service> =>
  startService(new URL('sender.ts', import.meta.url), { env: { DATA }, quiet: true });

const down = await new Customer('down').open();
const busy = await new Customer('busy').open();
const quiet = await new Customer('quiet').open();
const customers = [down, busy, quiet];
let sender = await startSender();

async function send(customer: Customer, count: number): Promise<void> {
  const webhooks = Array.from({ length: count }, (): Webhook => {
    const order = customer.sentAt.push(performance.now()) - 1;
    return { customer: customer.name, url: customer.url, order };
  });
  await fetch(sender.url, { method: 'POST', body: JSON.stringify(webhooks) });
}

async function until(what: string, holds: () => boolean): Promise<void> {
  const deadline = performance.now() + 90_000;
  while (!holds()) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
    await pause(5);
  }
}

/** How many of the busy customer's webhooks still waited as each of the quiet one's arrived. */
const overtaken: number[] = [];

async function serveQuietCustomer(): Promise<void> {
  for (let count = 0; count < 10; count++) {
    const next = busy.received + 50;
    await until('the backlog moves', () => busy.received >= next || busy.waiting === 0);
    await send(quiet, 1);
    await until('the quiet customer is served', () => quiet.waiting === 0);
    overtaken.push(busy.waiting);
  }
}

const tell = (what: string): void =>
  console.log(
    `${what.padEnd(46)}waiting: ${customers.map((one) => `${one.name} ${one.waiting}`).join(', ')}`,
  );

down.isDown = true;
await send(down, 50);
await send(busy, BACKLOG);
tell('One customer is down, and one has a backlog.');
await serveQuietCustomer();
tell('The quiet one gets 10, one by one.');

await sender.stop('SIGKILL');
tell('The worker is killed with SIGKILL.');
sender = await startSender();
await serveQuietCustomer();
tell('A new worker starts. The quiet one gets 10.');

down.isDown = false;
tell('The customer that was down comes back.');
await until('all are delivered', () => customers.every(({ waiting }) => waiting <= 0));
await fetch(sender.url);
await sender.stop();
for (const customer of customers) customer.close();
tell('The worker is idle.');

const waitAt = ({ waits }: Customer, share: number): string =>
  `${Math.round(waits.toSorted((a, b) => a - b)[Math.floor(share * (waits.length - 1))] ?? 0)} ms`;

console.log();
printTable(
  ['customer', 'sent', 'received', 'answered 503', 'repeats dropped', 'median wait', 'longest'],
  customers.map((one) => [
    one.name,
    one.sentAt.length,
    one.received,
    one.turnedAway,
    one.repeats,
    waitAt(one, 0.5),
    waitAt(one, 1),
  ]),
);
const fewest = Math.min(...overtaken);
console.log(`\nEach of the quiet customer's webhooks passed at least ${fewest} older ones.`);
if (fewest === 0 || customers.some(({ waiting }) => waiting !== 0)) {
  console.error(
    "Each webhook should have been taken once, and the quiet customer's ahead of the backlog.",
  );
  process.exitCode = 1;
}
