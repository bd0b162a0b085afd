import { createContext } from 'preact';
import { useState } from 'preact/hooks';

export type Theme = 'light' | 'dark';

const CHOICE = 'trysail-theme';

export const ThemeContext = createContext<Theme>('light');

function apply(theme: Theme): Theme {
  document.documentElement.dataset.theme = theme;
  return theme;
}

/** The visitor's choice, or else their system's, and a function that switches it. */
export function useTheme(): [Theme, () => void] {
  const [theme, setTheme] = useState(() => {
    const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    return apply((localStorage.getItem(CHOICE) as Theme | null) ?? system);
  });
  function toggle(): void {
    const other = theme === 'dark' ? 'light' : 'dark';
    localStorage.setItem(CHOICE, other);
    setTheme(apply(other));
  }
  return [theme, toggle];
}
