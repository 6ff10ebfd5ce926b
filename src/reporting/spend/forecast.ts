import { type Money, sumMoney, toUsd, type Usd } from '../../common/money.js';
import { addDays, type Day, getPeriodRange, type Period } from '../../common/time.js';
import { type DayRange, listDays } from './day-range.js';

// Each remaining day is predicted as the recent level times its weekday's factor. The estimate is statistical, so it
// is computed in floating point. What has been spent is added exactly.

const HISTORY_DAYS = 56;
const MIN_HISTORY_DAYS = 3;
/** The weight of a day in the level halves with each of these. */
const LEVEL_HALF_LIFE_DAYS = 3.5;
/** A day counts towards the level as at most this multiple of the median around it, so that a spike is not extended. */
const OUTLIER_RATIO = 2;
/** The standard deviation of the level's daily random walk, as a fraction of the level. */
const LEVEL_DRIFT = 0.065;
/** The range is a central 80% interval. */
const INTERVAL_Z = 1.2816;
/** Estimates are rounded to a millionth of a dollar. */
const ESTIMATE_STEP = 1_000_000;

export interface DailySpend {
  day: Day;
  amount: Money;
  /** The part of `amount` that is expected to continue. */
  recurring: Money;
}

export interface Forecast {
  spentUsd: Usd;
  /** Null, like the range, with too little history. */
  forecastUsd: Usd | null;
  lowUsd: Usd | null;
  highUsd: Usd | null;
}

interface Observation {
  weekday: number;
  value: number;
}

/** The days whose spend `calculateForecast` needs. */
export function getForecastRange(period: Period, today: Day): DayRange {
  const { from, until } = getPeriodRange(period);
  return { from: today < until ? addDays(today, -HISTORY_DAYS) : from, until };
}

const getWeekday = (day: Day): number => new Date(day).getUTCDay();
const isWeekend = (weekday: number): boolean => weekday % 6 === 0;
const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

function getMedian(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

/** Returns the seven items around `index`, or as many as there are. */
function getWeekAround<T>(items: readonly T[], index: number): T[] {
  const start = Math.max(0, Math.min(index - 3, items.length - 7));
  return items.slice(start, start + 7);
}

/** Each day is compared with the week around it, so that growth is not mistaken for a weekday's effect. */
function estimateWeekdayFactors(history: readonly Observation[]): number[] {
  const ratios = history.flatMap(({ weekday, value }, index) => {
    const week = getWeekAround(history, index);
    const mean = sum(week.map((day) => day.value)) / week.length;
    return mean > 0 ? [{ weekday, value: value / mean }] : [];
  });
  const listRatios = (isMatch: (weekday: number) => boolean) =>
    ratios.filter(({ weekday }) => isMatch(weekday)).map(({ value }) => value);
  return Array.from({ length: 7 }, (_, weekday) => {
    const own = listRatios((other) => other === weekday);
    const similar = listRatios((other) => isWeekend(other) === isWeekend(weekday));
    // With under three weeks, one unusual day would decide its weekday's factor.
    if (own.length >= 3) return getMedian(own);
    return similar.length > 0 ? getMedian([...own, getMedian(similar)]) : 1;
  });
}

/** Returns the expected sum of the days with `weekdays`, and its standard deviation. */
function predictSum(history: readonly Observation[], weekdays: readonly number[]) {
  const estimatedFactors = estimateWeekdayFactors(history);
  const factors = estimatedFactors.some((factor) => factor > 0) ? estimatedFactors : Array<number>(7).fill(1);
  const days = history.map(({ weekday, value }) => ({ factor: factors[weekday] as number, value }));
  const points = days.map(({ factor, value }, index) => {
    const neighbours = getWeekAround(days, index).filter((day) => day.factor > 0);
    const expected = getMedian(neighbours.map((day) => day.value / day.factor)) * factor;
    const weight = 0.5 ** ((days.length - 1 - index) / LEVEL_HALF_LIFE_DAYS);
    return { factor, weight, value: expected > 0 ? Math.min(value, OUTLIER_RATIO * expected) : value };
  });
  const sumWeighted = (getValue: (point: (typeof points)[number]) => number) =>
    sum(points.map((point) => point.weight * getValue(point)));

  const level = sumWeighted((point) => point.value) / sumWeighted((point) => point.factor);
  const totalWeight = sumWeighted(() => 1);
  const dayVariance = sumWeighted((point) => (point.value - level * point.factor) ** 2) / totalWeight;
  const effectiveDays = totalWeight ** 2 / sumWeighted((point) => point.weight);
  const expected = level * sum(weekdays.map((weekday) => factors[weekday] as number));
  const horizon = weekdays.length;
  const noiseVariance = dayVariance * (horizon + horizon ** 2 / effectiveDays);
  const driftVariance = (expected * LEVEL_DRIFT) ** 2 * (LEVEL_HALF_LIFE_DAYS + horizon / 3);
  return { expected, deviation: Math.sqrt(noiseVariance + driftVariance) };
}

const toMoney = (estimate: number): Money =>
  BigInt(Math.round(Math.max(0, estimate) / ESTIMATE_STEP)) * BigInt(ESTIMATE_STEP);

/**
 * Forecasts the total of `period` from the complete days before `today`. `spend` covers `getForecastRange`, and may have
 * several rows for a day.
 */
export function calculateForecast(spend: readonly DailySpend[], period: Period, today: Day): Forecast {
  const { from, until } = getPeriodRange(period);
  const inPeriod = spend.filter(({ day }) => day >= from && day < until);
  const spent = sumMoney(inPeriod.map(({ amount }) => amount));
  const spentUsd = toUsd(spent);
  if (today >= until) return { spentUsd, forecastUsd: spentUsd, lowUsd: spentUsd, highUsd: spentUsd };

  const byDay = Map.groupBy(spend, ({ day }) => day).entries();
  const recurringByDay = new Map(
    byDay.map(([day, rows]) => [day, Math.max(0, Number(sumMoney(rows.map(({ recurring }) => recurring))))]),
  );
  const days = listDays({ from: addDays(today, -HISTORY_DAYS), until: today });
  const firstIndex = days.findIndex((day) => recurringByDay.get(day));
  if (firstIndex < 0 || days.length - firstIndex < MIN_HISTORY_DAYS)
    return { spentUsd, forecastUsd: null, lowUsd: null, highUsd: null };

  const history = days
    .slice(firstIndex)
    .map((day) => ({ weekday: getWeekday(day), value: recurringByDay.get(day) ?? 0 }));
  const remainingDays = listDays({ from: today > from ? today : from, until });
  const { expected, deviation } = predictSum(history, remainingDays.map(getWeekday));
  // Today's calls so far are part of today's prediction. Any that exceed it are extra.
  const todayExpected = remainingDays[0] === today ? predictSum(history, [getWeekday(today)]).expected : 0;
  const remaining = expected - Math.min(todayExpected, recurringByDay.get(today) ?? 0);
  const toTotal = (estimate: number): Usd => toUsd(spent + toMoney(estimate));
  return {
    spentUsd,
    forecastUsd: toTotal(remaining),
    lowUsd: toTotal(remaining - INTERVAL_Z * deviation),
    highUsd: toTotal(remaining + INTERVAL_Z * deviation),
  };
}
