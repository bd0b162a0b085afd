import { openDatabase } from 'trysail/database';
import { defineSaga, startSagas } from 'trysail/sagas';
import { SCALE } from '../size.js';

/** An engine that runs three steps, each adding one to its input. */
export interface Engine {
  run(id: string, input: number): Promise<number>;
  stop(): Promise<void>;
}

export const STEPS = Array.from({ length: 3 * SCALE }, (_, index) => `step-${index}`);

/** A negative input sleeps for a day first, so that sleepers share the measured saga's indexes. */
export const counting = defineSaga({ name: 'counting' }, async (saga, input: number) => {
  if (input < 0) await saga.sleep('a day', '1d');
  let total = input;
  for (const name of STEPS) total = await saga.step(name, { run: async () => total + 1 });
  return total;
});

export async function startTrysail(url: string) {
  const db = await openDatabase(url);
  const sagas = await startSagas({ db, sagas: [counting] });
  return {
    db,
    sagas,
    run: async (id: string, input: number) => (await sagas.start(counting, { id, input })).result(),
    stop: () => sagas.stop().then(() => db.close()),
  };
}

async function startDbos(url: string): Promise<Engine> {
  const { DBOS } = await import('@dbos-inc/dbos-sdk');
  async function body(input: number): Promise<number> {
    let total = input;
    for (const name of STEPS) total = await DBOS.runStep(async () => total + 1, { name });
    return total;
  }
  const workflow = DBOS.registerWorkflow(body, { name: 'counting' });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    logLevel: 'error',
    runAdminServer: false,
  });
  await DBOS.launch();
  return {
    run: async (workflowID, input) =>
      (await DBOS.startWorkflow(workflow, { workflowID })(input)).getResult(),
    stop: () => DBOS.shutdown(),
  };
}

export const contenders: Record<string, (url: string) => Promise<Engine>> = {
  Trysail: startTrysail,
  DBOS: startDbos,
};
