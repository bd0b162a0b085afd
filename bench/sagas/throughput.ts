// Usage: throughput.js CONTENDER URL CALLERS
import { contenders } from './contenders.js';
import { rateOf } from './rate.js';

const [name = '', url = '', callers] = process.argv.slice(2);
const engine = await contenders[name]?.(url);
if (!engine) throw new Error(`There is no contender "${name}".`);
await rateOf(engine, Number(callers), 1000);
const rate = await rateOf(engine, Number(callers), 3000);
await engine.stop();
console.log(rate);
