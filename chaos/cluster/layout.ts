import type { Role } from './bundle.js';

export const SERVERS = ['postgres', 'nats', 'redis'] as const;
export type ServerName = (typeof SERVERS)[number];

/** Each process, and what it connects to. */
export const PROCESSES: { name: string; role: Role; uses: (ServerName | 'shop-1')[] }[] = [
  { name: 'shop-1', role: 'shop', uses: ['postgres'] },
  { name: 'teller-1', role: 'teller', uses: ['postgres', 'nats', 'redis'] },
  { name: 'teller-2', role: 'teller', uses: ['postgres', 'nats', 'redis'] },
  { name: 'ledger-1', role: 'ledger', uses: ['postgres', 'nats'] },
  { name: 'ledger-2', role: 'ledger', uses: ['postgres', 'nats'] },
  { name: 'coordinator-1', role: 'coordinator', uses: ['postgres', 'shop-1'] },
  { name: 'coordinator-2', role: 'coordinator', uses: ['postgres', 'shop-1'] },
];

export const CALLED_BY_LOAD = ['teller-1', 'teller-2', 'coordinator-1', 'coordinator-2'];

/** Every connection passes through a fault proxy of its own, named `FROM>TO`. */
export const LINKS: string[] = [
  ...PROCESSES.flatMap(({ name, uses }) => uses.map((used) => `${name}>${used}`)),
  ...CALLED_BY_LOAD.map((name) => `load>${name}`),
];
