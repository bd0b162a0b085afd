import type { Socket } from 'node:net';

/** How many of this process's sockets to a port would keep it from exiting. */
export function socketsTo(port: number): number {
  const handles = (process as unknown as { _getActiveHandles(): Socket[] })._getActiveHandles();
  return handles.filter((handle) => !handle.destroyed && handle.remotePort === port).length;
}
