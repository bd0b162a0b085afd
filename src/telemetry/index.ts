export { type Instrumentation, instrument, type Target } from './instrument.js';
export type { InstrumentOptions } from './options.js';
