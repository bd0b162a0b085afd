// Usage: throughput.js CONTENDER URL CALLERS [WARM_UP WINDOW]
import { contenders } from './contenders.js';
import { rateOf } from './rate.js';

const [name = '', url = '', callers, warmUp = 1000, window = 2000] = process.argv.slice(2);
const engine = await contenders[name]?.(url);
if (!engine) throw new Error(`There is no contender "${name}".`);
await rateOf(engine, Number(callers), Number(warmUp));
const rate = await rateOf(engine, Number(callers), Number(window));
await engine.stop();
console.log(rate);
