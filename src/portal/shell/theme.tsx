import { Moon, Sun, SunMoon } from 'lucide-react';
import { useState } from 'react';

const THEMES = {
  system: { icon: SunMoon, next: 'light' },
  light: { icon: Sun, next: 'dark' },
  dark: { icon: Moon, next: 'system' },
} as const;
type Theme = keyof typeof THEMES;

function loadTheme(): Theme {
  const saved = localStorage.getItem('theme');
  return saved === 'light' || saved === 'dark' ? saved : 'system';
}

export function applyTheme(): void {
  document.documentElement.dataset.theme = loadTheme();
}

export function ThemeButton() {
  const [theme, setTheme] = useState(loadTheme);
  const { icon: Icon, next } = THEMES[theme];
  const label = `Theme: ${theme}. Change to ${next}`;
  function cycleTheme() {
    localStorage.setItem('theme', next);
    applyTheme();
    setTheme(next);
  }
  return (
    <button type="button" className="button ghost small" aria-label={label} title={label} onClick={cycleTheme}>
      <Icon />
    </button>
  );
}
