import type { Msg } from '@nats-io/transport-node';
import { expect, test } from 'vitest';
import { incoming } from './incoming.js';

test.for([
  ['$JS.ACK.trysail_notes.all.1.7.7.1700000000.0', false],
  ['$JS.ACK.trysail_notes.1.2.1.1.1.1', true],
  ['$JS.ACK.trysail_notes.all.11.7.7.1700000000.0', true],
  ['$JS.ACK._.hash.trysail_notes.all.1.7.7.1700000000.0', false],
  ['$JS.ACK.hub.hash.trysail_notes.all.1.7.7.1700000000.0.token', false],
  ['$JS.ACK.hub.hash.trysail_notes.1.2.1.1.1.1.1', true],
] as const)('reads from the reply subject %s that redelivered is %s', ([reply, redelivered]) => {
  expect(incoming({ reply, data: new Uint8Array() } as Msg).redelivered).toBe(redelivered);
});
