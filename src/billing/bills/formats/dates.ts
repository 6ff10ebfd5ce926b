import { addDays, DAY_MS, type Day, getPeriodRange, toDay } from '../../../common/time.js';
import type { BillOptions } from '../types.js';

export type DateOrder = NonNullable<BillOptions['dateOrder']>;

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const EARLIEST_MS = Date.UTC(2015, 0);
const LATEST_MS = Date.UTC(2100, 0);
const SPREADSHEET_EPOCH_MS = Date.UTC(1899, 11, 30);
const MAX_DATE_LENGTH = 60;

const TIME_PATTERN =
  /(?:t|,?\s+)(\d{1,2}):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s*([ap]m)?\s*(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$/;
const WEEKDAY_PATTERN = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/;

const parseMonthName = (word: string): number =>
  word.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(word)) + 1;

function parseDateParts(date: string, order: DateOrder): number[] {
  const compact = /^(\d{4})(\d\d)(\d\d)$/.exec(date);
  if (compact) return compact.slice(1).map(Number);
  const parts = date.replace(/(?<=\d)(?:st|nd|rd|th)\b/, '').split(/[-/.,\s]+/);
  const [a = '', b = '', c = ''] = parts;
  if (parts.length !== 3 || parts.some((part) => !/^(?:\d{1,2}|\d{4}|[a-z]+)$/.test(part))) return [];
  if (a.length === 4 && !parseMonthName(a)) return [Number(a), parseMonthName(b) || Number(b), Number(c)];
  const year = Number(c.length === 2 ? `20${c}` : c);
  if (parseMonthName(a)) return [year, parseMonthName(a), Number(b)];
  if (parseMonthName(b)) return [year, parseMonthName(b), Number(a)];
  return order === 'dmy' ? [year, Number(b), Number(a)] : [year, Number(a), Number(b)];
}

function parseEpochMs(text: string, order: DateOrder): number {
  if (/^\d{10}(?:[.,]0+)?$/.test(text)) return Number(text.slice(0, 10)) * 1000;
  if (/^\d{5}(?:[.,]\d+)?$/.test(text))
    return SPREADSHEET_EPOCH_MS + Math.round(Number(text.replace(',', '.')) * DAY_MS);

  const [time = '', hour = '0', minute = '0', second = '0', meridiem, sign, zoneHour = '0', zoneMinute = '0'] =
    TIME_PATTERN.exec(text) ?? [];
  const [year = 0, month = 0, day = 0] = parseDateParts(text.slice(0, text.length - time.length), order);
  const midnight = new Date(Date.UTC(year, month - 1, day));
  if (midnight.getUTCMonth() !== month - 1 || midnight.getUTCDate() !== day || Number(hour) > 23) return Number.NaN;
  const hours = meridiem ? (Number(hour) % 12) + (meridiem === 'pm' ? 12 : 0) : Number(hour);
  const offsetMinutes = (Number(zoneHour) * 60 + Number(zoneMinute)) * (sign === '-' ? -1 : 1);
  return midnight.getTime() + ((hours * 60 + Number(minute) - offsetMinutes) * 60 + Number(second)) * 1000;
}

/** Parses a date or time in a program's or spreadsheet's format to epoch milliseconds. The default zone is UTC. */
export function parseTimestamp(text: string, order: DateOrder): number | undefined {
  if (text.length > MAX_DATE_LENGTH) return undefined;
  const ms = parseEpochMs(text.toLowerCase().replace(/^'/, '').replace(WEEKDAY_PATTERN, ''), order);
  return ms >= EARLIEST_MS && ms < LATEST_MS ? ms : undefined;
}

/** Returns the only date order in which `text` is valid, if there is one. Dates with dots are always day first. */
export function detectDateOrder(text: string): DateOrder | undefined {
  const dayFirst = parseTimestamp(text, 'dmy') !== undefined;
  if (dayFirst && /^\d\d?\.\d\d?\./.test(text)) return 'dmy';
  if (dayFirst === (parseTimestamp(text, 'mdy') !== undefined)) return undefined;
  return dayFirst ? 'dmy' : 'mdy';
}

/** Returns the first and last day of a month written as `2026-11`, `11/2026` or `Nov 2026`. */
export function parseMonthRange(text: string): { day: Day; lastDay: Day } | undefined {
  const [, a = '', b = ''] = /^(\w{1,9})[-/. ](\w{1,4})$/.exec(text.toLowerCase()) ?? [];
  const [year, month] = /^\d{4}$/.test(a) ? [a, b] : [b, a];
  const start = /^\d{4}$/.test(year) ? parseTimestamp(`${year}-${month}-01`, 'dmy') : undefined;
  if (start === undefined) return undefined;
  const { from, until } = getPeriodRange(toDayFromMs(start).slice(0, 7));
  return { day: from, lastDay: addDays(until, -1) };
}

export const toDayFromMs = (ms: number): Day => toDay(ms * 1000);

export const getMinDay = (a: Day, b: Day): Day => (a.localeCompare(b) < 0 ? a : b);
export const getMaxDay = (a: Day, b: Day): Day => (a.localeCompare(b) > 0 ? a : b);

export function listDaysInRange(first: Day, last: Day): Day[] {
  const days: Day[] = [];
  for (let day = first; day <= last; day = addDays(day, 1)) days.push(day);
  return days;
}
