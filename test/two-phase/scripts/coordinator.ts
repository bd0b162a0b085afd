// Makes as many transfers as each message says, four at a time, and reports how each ended.
import { openBank, transfer } from '../bank.js';

const { urls, options } = JSON.parse(process.argv[2] as string);
const { coordinator } = await openBank(urls, options);

process.on('message', (count: number) => {
  let left = count;
  const caller = async (): Promise<void> => {
    while (left-- > 0) {
      await coordinator.transaction(transfer((left % 10) + 1)).then(
        (id) => process.send?.({ id }),
        (error) => process.send?.({ code: error.code }),
      );
    }
  };
  for (let callers = 0; callers < 4; callers++) void caller();
});
process.send?.({ ready: true });
