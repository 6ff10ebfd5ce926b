import { useSearchParams } from 'react-router';
import { addDays, addPeriods, DAY_MS, type Day, getPeriodRange, type Period } from '../../common/time.js';
import { formatDate, formatPeriod } from '../format.js';
import { useScope } from '../ui/filters.js';

/** The calls that the explorer shows, as the API takes them. `to` is exclusive. */
export interface Selection {
  from: Day;
  to: Day;
  principal: string | undefined;
  where: string[];
}

export type ParamChanges = Record<string, string | string[] | undefined>;

export const isDay = (text: string | null): text is Day =>
  text !== null && /^(19[7-9]|[2-8]\d\d)\d-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

/** Returns the explorer's URL with `changes` applied to `params`. Undefined removes a parameter. */
export function buildExplorerHref(changes: ParamChanges, params?: URLSearchParams): string {
  const query = new URLSearchParams(params);
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const item of [value ?? []].flat()) query.append(name, item);
  }
  return `/explorer?${query}`;
}

export const toDayParams = (day: Day): ParamChanges => ({ period: undefined, from: day, to: addDays(day, 1) });

export const toCondition = (key: string, value: string | null): string => `${key}=${value ?? ''}`;

export const getConditionKey = (condition: string): string => condition.split('=', 1)[0] ?? '';

/** Returns `where` with its conditions on the keys of `conditions` replaced by those. */
export function replaceConditions(where: readonly string[], conditions: readonly string[]): string[] {
  const keys = conditions.map(getConditionKey);
  return [...where.filter((condition) => !keys.includes(getConditionKey(condition))), ...conditions];
}

/** Reads the selection from the URL. Without `from` and `to`, the range is `period`. */
export function useSelection(period: Period) {
  const [params] = useSearchParams();
  const [from, to] = [params.get('from'), params.get('to')];
  const month = getPeriodRange(period);
  const range = isDay(from) && isDay(to) && from < to ? { from, to } : { from: month.from, to: month.until };
  const selection: Selection = { ...range, principal: useScope(), where: params.getAll('where') };
  return { selection, params, buildHref: (changes: ParamChanges) => buildExplorerHref(changes, params) };
}

type Range = Pick<Selection, 'from' | 'to'>;

export const countDays = ({ from, to }: Range): number => (Date.parse(to) - Date.parse(from)) / DAY_MS;

export const isMonth = ({ from, to }: Range): boolean =>
  from.endsWith('-01') && getPeriodRange(from.slice(0, 7)).until === to;

/** The previous month, or the same weekdays in the closest earlier weeks. */
export function getPreviousRange(range: Range): Range {
  if (isMonth(range)) return { from: `${addPeriods(range.from.slice(0, 7), -1)}-01`, to: range.from };
  const offset = -7 * Math.ceil(countDays(range) / 7);
  return { from: addDays(range.from, offset), to: addDays(range.to, offset) };
}

export function formatRange(range: Range): string {
  if (isMonth(range)) return formatPeriod(range.from.slice(0, 7));
  const lastDay = addDays(range.to, -1);
  return lastDay === range.from ? formatDate(lastDay) : `${formatDate(range.from)} to ${formatDate(lastDay)}`;
}
