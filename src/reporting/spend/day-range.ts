import { UserError } from '../../common/errors.js';
import { addDays, DAY_MS, type Day, getPeriodRange, type Period } from '../../common/time.js';

/** The days with `from` <= day < `until`. */
export interface DayRange {
  from: Day;
  until: Day;
}

export const formatRange = ({ from, until }: DayRange): string => `${from} to ${until}`;

export const countDays = ({ from, until }: DayRange): number => (Date.parse(until) - Date.parse(from)) / DAY_MS;

export const listDays = (range: DayRange): Day[] =>
  Array.from({ length: Math.max(0, countDays(range)) }, (_, offset) => addDays(range.from, offset));

/** Converts a period, or a half-open range of days, to a range. `names` are the three inputs' names, for errors. */
export function resolveRange(
  period: Period | undefined,
  from: Day | undefined,
  to: Day | undefined,
  [periodName, fromName, toName] = ['period', 'from', 'to'],
): DayRange {
  if (period !== undefined && from === undefined && to === undefined) return getPeriodRange(period);
  if (period !== undefined || from === undefined || to === undefined)
    throw new UserError('invalid', `Give either ${periodName}, or both ${fromName} and ${toName}.`);
  if (to <= from)
    throw new UserError('invalid', `${toName} is exclusive and must be after ${fromName}, got ${from} and ${to}.`);
  return { from, until: to };
}
