import { UserError } from './errors.js';

/** A UTC calendar day, `2026-11-03`. */
export type Day = string;
/** A billing period: a UTC calendar month, `2026-11`. */
export type Period = string;

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
export const PERIOD_PATTERN = /^\d{4}-(0[1-9]|1[0-2])$/;

// Cached because formatting a date is slow and every span needs its day.
const daysByIndex = new Map<number, Day>();

export function toDay(timeUs: number): Day {
  const index = Math.floor(timeUs / (DAY_MS * 1000));
  let day = daysByIndex.get(index);
  if (day === undefined) {
    day = new Date(index * DAY_MS).toISOString().slice(0, 10);
    daysByIndex.set(index, day);
  }
  return day;
}

export const getStartOfDayUs = (day: Day): number => Date.parse(day) * 1000;

export const addDays = (day: Day, days: number): Day => toDay(getStartOfDayUs(day) + days * DAY_MS * 1000);

export const toPeriod = (day: Day): Period => day.slice(0, 7);

export const getPeriodAt = (time: Date): Period => toPeriod(time.toISOString());

export function addPeriods(period: Period, months: number): Period {
  const start = new Date(`${period}-01`);
  start.setUTCMonth(start.getUTCMonth() + months);
  return getPeriodAt(start);
}

/** The period as a half-open range of days. */
export const getPeriodRange = (period: Period): { from: Day; until: Day } => ({
  from: `${period}-01`,
  until: `${addPeriods(period, 1)}-01`,
});

export const getLastDay = (period: Period): Day => addDays(getPeriodRange(period).until, -1);

export const getPeriodEnd = (period: Period): Date => new Date(getPeriodRange(period).until);

export function requirePeriod(text: string): Period {
  if (PERIOD_PATTERN.test(text)) return text;
  throw new UserError('invalid', `period must be a month in the form 2026-11, got "${String(text).slice(0, 40)}"`);
}
