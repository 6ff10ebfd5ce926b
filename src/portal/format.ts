import type { Day, Period } from '../common/time.js';

// Periods and days are UTC, so every time is shown in UTC too.
const createDateFormat = (options: Intl.DateTimeFormatOptions) =>
  new Intl.DateTimeFormat('en-GB', { timeZone: 'UTC', ...options });
const MONTH_FORMAT = createDateFormat({ month: 'long', year: 'numeric' });
const DAY_FORMAT = createDateFormat({ day: 'numeric', month: 'short' });
const DATE_FORMAT = createDateFormat({ day: 'numeric', month: 'short', year: 'numeric' });
const TIME_FORMAT = createDateFormat({
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
});
const COUNT_FORMAT = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });
const RELATIVE_TIME_FORMAT = new Intl.RelativeTimeFormat('en');

export const formatPeriod = (period: Period): string => MONTH_FORMAT.format(new Date(`${period}-01`));
export const formatDay = (day: Day): string => DAY_FORMAT.format(new Date(day));
export const formatDate = (time: string | number): string => DATE_FORMAT.format(new Date(time));
export const formatTime = (time: string | number): string => `${TIME_FORMAT.format(new Date(time))} UTC`;
export const formatCount = (count: number): string => COUNT_FORMAT.format(count);

export const toSentenceCase = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const truncateId = (id: string): string => id.slice(0, 8);

/**
 * Formats as `in 3 days` or `2 hours ago`. Rounds towards the current time, so a deadline never appears later than it
 * is.
 */
export function formatRelative(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return 'just now';
  if (Math.abs(minutes) < 60) return RELATIVE_TIME_FORMAT.format(Math.trunc(minutes), 'minute');
  if (Math.abs(minutes) < 48 * 60) return RELATIVE_TIME_FORMAT.format(Math.trunc(minutes / 60), 'hour');
  return RELATIVE_TIME_FORMAT.format(Math.trunc(minutes / (24 * 60)), 'day');
}

export function formatDuration(microseconds: number): string {
  if (microseconds < 1e3) return `${formatCount(microseconds)} µs`;
  if (microseconds < 1e6) return `${formatCount(microseconds / 1e3)} ms`;
  if (microseconds < 120e6) return `${formatCount(microseconds / 1e6)} s`;
  return `${formatCount(microseconds / 60e6)} min`;
}
