import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { About } from '../protocol.js';
import { read } from './client.js';
import { usePolicies, useStatus } from './feeds.js';
import { LiveContext, usePoll } from './live.js';
import { Actions } from './parts/actions.js';
import { Trouble } from './parts/basics.js';
import { Navigation } from './parts/navigation.js';
import { useRoute } from './route.js';
import { ThemeContext, useTheme } from './theme.js';
import { View } from './views/view.js';

export function App(): VNode {
  const [theme, toggleTheme] = useTheme();
  const [live, setLive] = useState({ isPaused: false, revision: 0 });
  const about = usePoll('about', () => read('about'), 10_000);
  const controls = (
    <div class="controls">
      {about.data?.readOnly && <span class="badge">read only</span>}
      <button
        type="button"
        class={`quiet pulse ${live.isPaused ? 'off' : ''}`}
        onClick={() => setLive({ ...live, isPaused: !live.isPaused })}
      >
        {live.isPaused ? 'Resume updates' : 'Pause updates'}
      </button>
      <button type="button" class="quiet" onClick={toggleTheme}>
        {theme === 'dark' ? 'Light theme' : 'Dark theme'}
      </button>
    </div>
  );
  if (!about.data) return <main>{about.error && <Locked error={about.error} />}</main>;
  return (
    <ThemeContext.Provider value={theme}>
      <LiveContext.Provider value={live}>
        <Actions
          readOnly={about.data.readOnly}
          onDone={() => setLive((old) => ({ ...old, revision: old.revision + 1 }))}
        >
          <Shell about={about.data} controls={controls} />
        </Actions>
      </LiveContext.Provider>
    </ThemeContext.Provider>
  );
}

function Shell({ about, controls }: { about: About; controls: VNode }): VNode {
  const route = useRoute();
  const status = useStatus(about.hasDatabase);
  const policies = usePolicies(about.hasPolicies);
  const main = useRef<HTMLElement>(null);
  const { stream, group, key, id } = route.params;
  const place = JSON.stringify([route.view, stream, group, key, id]);
  const start = useMemo(() => ({ place }), []);

  // As after a page load, the keyboard starts again from the top of what is new.
  useEffect(() => {
    if (place !== start.place) main.current?.focus({ preventScroll: true });
    start.place = place;
    scrollTo(0, 0);
  }, [place]);

  const problems = status.data?.findings.filter(({ level }) => level === 'problem').length;
  useEffect(() => {
    document.title = problems ? `(${problems}) Trysail` : 'Trysail';
  }, [problems]);

  const error = status.error ?? policies.error;
  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="top">
        <Navigation about={about} view={route.view} status={status.data} />
        {controls}
      </header>
      <main ref={main} tabIndex={-1}>
        <Trouble error={error && `${error} What is shown may be out of date.`} />
        <View
          key={place}
          route={route}
          about={about}
          status={status.data}
          policies={policies.data ?? []}
        />
      </main>
    </>
  );
}

function Locked({ error }: { error: string }): VNode {
  return (
    <section class="card locked" role="alert">
      <h1>{error}</h1>
      <p>
        If it was started with <code>trysail console</code>, open the whole address that the command
        printed. Each start has a new token.
      </p>
    </section>
  );
}
