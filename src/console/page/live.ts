import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { Reads } from '../api.js';
import { type InputOf, type ResultOf, read } from './client.js';

/** How the page keeps itself up to date. */
export interface Live {
  isPaused: boolean;
  /** Goes up after each action, so that everything is read again at once. */
  revision: number;
}

/** The last answer, which is kept through an error, and the error if the last try failed. */
export interface Loaded<Data> {
  data?: Data | undefined;
  error?: string | undefined;
}

export const LiveContext = createContext<Live>({ isPaused: false, revision: 0 });

/** Loads now and then `every` ms after each answer, except in a hidden tab. `subject` names what is loaded. */
export function usePoll<Data>(
  subject: string,
  load: () => Promise<Data>,
  every: number,
): Loaded<Data> {
  const { isPaused, revision } = useContext(LiveContext);
  const [state, setState] = useState<Loaded<Data> & { subject?: string }>({});
  useEffect(() => {
    let timer: number | undefined;
    let isOver = false;
    async function poll(isFirst = false): Promise<void> {
      if (isFirst || !document.hidden) {
        const result = await load().then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error: error.message }),
        );
        if (isOver) return;
        setState((old) => ({ ...(old.subject === subject && old), subject, ...result }));
      }
      if (!isPaused) timer = window.setTimeout(poll, every);
    }
    void poll(true);
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [subject, isPaused, revision]);
  return state.subject === subject ? state : {};
}

export function useRead<Name extends keyof Reads>(
  name: Name,
  input?: InputOf<Name>,
): Loaded<ResultOf<Name>> {
  return usePoll(JSON.stringify([name, input]), () => read(name, input), 2000);
}
