import { formatPlural } from './format.js';

/** Formats as `2026-11-03`, or as `2026-11-03 14:05 UTC` within a day. */
export const formatInstant = (timeMs: number): string =>
  `${new Date(timeMs).toISOString().slice(0, 16).replace('T', ' ')} UTC`.replace(' 00:00 UTC', '');

export const formatRange = ({ fromMs, toMs }: { fromMs: number; toMs: number }): string =>
  `${formatInstant(fromMs)} to ${formatInstant(toMs)}`;

export const formatIsoRange = ({ from, to }: { from: string; to: string }): string =>
  formatRange({ fromMs: Date.parse(from), toMs: Date.parse(to) });

/** Formats a duration in its largest unit of which it has at least two, rounded down. */
export function formatSeconds(seconds: number): string {
  const units = { day: 86_400, hour: 3600, minute: 60 };
  const [unit, size] = Object.entries(units).find(([, unitSeconds]) => seconds >= 2 * unitSeconds) ?? ['second', 1];
  return formatPlural(Math.floor(seconds / size), unit);
}
