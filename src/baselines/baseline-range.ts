import { addDays, type Day } from '../common/time.js';

/** A day's baseline covers this many days, ending on that day. */
export const BASELINE_DAYS = 28;

/** Lists the distinct days in the baselines of `days`, and the `daysAfter` days that follow each of them. */
export function listBaselineDays(days: Iterable<Day>, daysAfter = 0): Day[] {
  const baselineDays = new Set<Day>();
  for (const day of new Set(days)) {
    for (let offset = 1 - BASELINE_DAYS; offset <= daysAfter; offset++) baselineDays.add(addDays(day, offset));
  }
  return [...baselineDays];
}
