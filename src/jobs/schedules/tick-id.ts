const TICK_ID = /^schedule:(.+):\d{4}-\d\d-\d\dT[\d:.]+Z$/s;

/** The id of a tick's job. `tick` is an ISO time. */
export const tickId = (schedule: string, tick: string): string => `schedule:${schedule}:${tick}`;

/** The name of the schedule that made the job with this id, if one did. */
export const scheduleOf = (id: string): string | undefined => TICK_ID.exec(id)?.[1];
