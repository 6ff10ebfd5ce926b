/** Work that finishes within this delay shows no bar. */
const INITIAL_DELAY_MS = 400;
const REDRAW_INTERVAL_MS = 100;
const BAR_WIDTH = 24;

let isBarVisible = false;

export function clearProgress(): void {
  if (isBarVisible) process.stderr.write('\r\x1b[K');
  isBarVisible = false;
}

/** Returns a function that draws a bar on standard error, if that is a terminal. Any output removes the bar. */
export function createProgressBar(label: string): (done: number, total: number) => void {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return () => {};
  let nextDrawMs = Date.now() + INITIAL_DELAY_MS;
  return (done, total) => {
    if (Date.now() < nextDrawMs || total === 0) return;
    nextDrawMs = Date.now() + REDRAW_INTERVAL_MS;
    const fraction = Math.min(done / total, 1);
    const bar = '█'.repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    const line = `${label} ${bar} ${Math.floor(fraction * 100)}%`;
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
    isBarVisible = true;
  };
}
