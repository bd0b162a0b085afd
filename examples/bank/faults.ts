import { setTimeout as pause } from 'node:timers/promises';
import type { Broker, Delivery } from 'trysail/events';

/** How long each failure lasts, in milliseconds. */
export const MISHAP = 500;

/** What goes wrong, and the amount of the event that it strikes. */
export const FAILURES = {
  failing: { title: 'a handler fails', amount: 40 },
  slow: { title: 'one copy is slow', amount: 40 },
  dead: { title: 'one copy is dead but gets messages', amount: 40 },
  redelivered: { title: 'an event is redelivered mid-run', amount: 100 },
};
export type Failure = keyof typeof FAILURES;

export interface Plan {
  failure: Failure;
  account: string;
  /** Called in the copy that the failure strikes. */
  onStruck(): void;
  /** Stops the whole process. Without it, a dead copy is one whose messages go nowhere. */
  freeze?(): void;
}

export interface Faults {
  broker: Broker;
  intercept(this: void, run: () => Promise<unknown>): Promise<unknown>;
}

/** Makes a failure strike whichever copy first gets its event. Both kinds of consumer run under this. */
export function injectFaults(broker: Broker, plan: Plan): Faults {
  const { failure, account } = plan;
  let armed = false;

  function isTarget({ body, redelivered }: Delivery): boolean {
    const { partitionkey, data } = JSON.parse(Buffer.from(body).toString());
    return !redelivered && partitionkey === account && data.amount === FAILURES[failure].amount;
  }

  const subscribe: Broker['subscribe'] = async (options) => {
    const subscription = await broker.subscribe({
      ...options,
      onMessages(deliveries) {
        const target = deliveries.find(isTarget);
        if (!target) return options.onMessages(deliveries);
        plan.onStruck();
        if (failure === 'slow') setTimeout(() => options.onMessages(deliveries), MISHAP);
        else if (failure === 'dead' && !plan.freeze)
          setTimeout(() => void subscription.close(), MISHAP);
        else {
          armed = true;
          options.onMessages(deliveries);
          if (failure === 'redelivered') target.release();
        }
      },
    });
    return subscription;
  };

  async function intercept(run: () => Promise<unknown>): Promise<unknown> {
    if (!armed) return run();
    armed = false;
    if (failure === 'failing') throw new Error('The handler failed, as planned.');
    if (failure === 'dead') plan.freeze?.();
    await run();
    return pause(MISHAP);
  }

  return { broker: { ...broker, subscribe }, intercept };
}
