// Usage: instance.js MODE SETUP. One of several competing instances, started and stopped by messages.
import { once } from 'node:events';
import { type Mode, startTrysail } from './trysail.js';

const [mode, setup = ''] = process.argv.slice(2);
process.send?.('loaded');
await once(process, 'message');
const running = await startTrysail(JSON.parse(setup), mode as Mode);
await once(process, 'message');
await running.stop();
process.send?.(running.count(), () => process.disconnect());
