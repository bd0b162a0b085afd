import { useEffect, useState } from 'preact/hooks';
import { takeToken } from './client.js';

/** Where the visitor is. It lives in the fragment, so every view has an address to share. */
export interface Route {
  view: string;
  params: Record<string, string | undefined>;
}

export function linkTo(view: string, params: Route['params'] = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => !!entry[1]);
  return `#/${view}${given.length > 0 ? `?${new URLSearchParams(given).toString()}` : ''}`;
}

export function goTo(view: string, params?: Route['params']): void {
  location.hash = linkTo(view, params);
}

function current(): Route {
  const [, view = '', query] = /^#\/([\w-]*)(?:\?(.*))?$/s.exec(location.hash) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    // A restarted console's new address differs only in its fragment, which loads nothing by itself.
    const follow = (): void => (takeToken() ? location.reload() : setRoute(current()));
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}
