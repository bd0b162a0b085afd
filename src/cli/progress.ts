import { figure } from '../admin/wording.js';

/** Shows on stderr how far a long action has got. A quick one shows nothing. */
export function startProgress(): {
  update: (progress: { changed: number; total: number }) => void;
  stop: () => void;
} {
  const { stderr } = process;
  const startedAt = performance.now();
  let done = 'Working';
  // A terminal's line is rewritten, and a log gets a new one now and then.
  const [start, end, every] = stderr.isTTY ? ['\r\x1b[K', '', 250] : ['', '\n', 2000];
  const timer = setInterval(() => {
    stderr.write(
      `${start}${done}, ${Math.round((performance.now() - startedAt) / 1000)}s so far${end}`,
    );
  }, every);
  return {
    update({ changed, total }) {
      done = `${figure(changed)} of ${figure(Math.max(changed, total))} done`;
    },
    stop() {
      clearInterval(timer);
      stderr.write(start);
    },
  };
}
