import { appendFileSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';
import { type Child, startChild } from '../../test/support/child.js';
import type { Report } from '../services/process.js';

/** One instance of a service, which can be killed and started again on the same port. */
export class Service {
  /** Each time that it ended without being killed. */
  readonly crashes: string[] = [];
  private child: Child<Report> | undefined;
  private ready: Promise<unknown> = Promise.resolve();

  constructor(
    readonly name: string,
    private readonly script: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly logFile: string,
  ) {}

  /** Starts it unless it is running, and waits until it is ready or has crashed. */
  async start(): Promise<void> {
    if (!this.child) {
      const child = startChild<Report>(this.script, { env: this.env, execArgv: ['--expose-gc'] });
      // Every link runs through this process, so on a busy machine it must come before the services.
      setPriority(child.pid, Math.min(19, getPriority() + 10));
      this.child = child;
      this.ready = child.message((report) => report === 'ready').catch(() => {});
      void child.exited.then(({ code, signal }) => {
        appendFileSync(this.logFile, `${child.output()}--- ended: ${signal ?? code}\n`);
        if (this.child !== child) return;
        this.child = undefined;
        this.crashes.push(`${this.name} ended (${signal ?? code}): ${child.output().slice(-1500)}`);
      });
    }
    await this.ready;
  }

  async kill(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    await child?.kill();
  }

  freeze(): void {
    this.child?.freeze();
  }

  thaw(): void {
    this.child?.thaw();
  }

  /** Its heap after a collection, and its handles. */
  async measure(): Promise<Exclude<Report, 'ready'> | undefined> {
    this.child?.send('measure');
    const report = await this.child?.message((each) => each !== 'ready').catch(() => undefined);
    return report === 'ready' ? undefined : report;
  }
}
