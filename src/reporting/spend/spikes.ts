import { compareText } from '../../common/compare.js';
import { type Money, parseUsd, sumMoney, toUsd, type Usd } from '../../common/money.js';
import { addDays, type Day } from '../../common/time.js';
import type { Settings } from '../../settings/settings-schema.js';

export const SPIKE_HISTORY_DAYS = 28;
/** A series with fewer days of spend in its history has no usual level. */
const MIN_ACTIVE_DAYS = 3;

export interface DailyCost {
  day: Day;
  principal: string;
  service: string;
  cost: Money;
}

export interface SpendSpike {
  day: Day;
  principal: string;
  /** Null for the principal as a whole. */
  service: string | null;
  usd: Usd;
  expectedUsd: Usd;
  ratio: number;
}

const sortAmounts = (amounts: readonly Money[]): Money[] => amounts.toSorted((a, b) => Number(a - b));

/** Of two middle values, returns the higher. */
const getMedian = (amounts: readonly Money[]): Money => sortAmounts(amounts)[amounts.length >> 1] ?? 0n;

/**
 * The highest of three medians over the days with spend: of the history, so that a quiet weekday sets no low bar; of
 * the same weekday, so that a weekly job is usual; and of the last three days, so that a new level is reported briefly.
 */
function calculateExpectedCost(costs: ReadonlyMap<Day, Money>, historyDays: readonly Day[]): Money | undefined {
  const history = historyDays.map((day) => costs.get(day) ?? 0n);
  const active = history.filter((cost) => cost > 0n);
  if (active.length < MIN_ACTIVE_DAYS) return undefined;
  const sameWeekday = history.filter((cost, index) => index % 7 === 6 && cost > 0n);
  const medians = [active, sameWeekday, history.slice(0, 3)].map(getMedian);
  return sortAmounts(medians).at(-1);
}

/** Finds the spikes on `days`, newest first. `costs` must also cover the `SPIKE_HISTORY_DAYS` before each. */
export function findSpikes(costs: readonly DailyCost[], days: readonly Day[], settings: Settings['spikes']) {
  const minExcess = parseUsd(settings.minExcessUsd.toFixed(6));
  const histories = days.map((day) => ({
    day,
    historyDays: Array.from({ length: SPIKE_HISTORY_DAYS }, (_, index) => addDays(day, -1 - index)),
  }));

  function findSeriesSpikes(rows: readonly DailyCost[], principal: string, service: string | null): SpendSpike[] {
    const byDay = Map.groupBy(rows, (row) => row.day).entries();
    const series = new Map(byDay.map(([day, dayRows]) => [day, sumMoney(dayRows.map((row) => row.cost))]));
    return histories.flatMap(({ day, historyDays }) => {
      const cost = series.get(day) ?? 0n;
      const expected = cost > minExcess ? calculateExpectedCost(series, historyDays) : undefined;
      if (expected === undefined || cost - expected < minExcess) return [];
      const ratio = Number((cost * 100n) / expected) / 100;
      return ratio > settings.ratio
        ? [{ day, principal, service, usd: toUsd(cost), expectedUsd: toUsd(expected), ratio }]
        : [];
    });
  }

  const spikes = [...Map.groupBy(costs, (row) => row.principal)].flatMap(([principal, rows]) => {
    const serviceSpikes = [...Map.groupBy(rows, (row) => row.service)].flatMap(([service, serviceRows]) =>
      findSeriesSpikes(serviceRows, principal, service),
    );
    // A service's spike already names its principal.
    const principalSpikes = findSeriesSpikes(rows, principal, null).filter(
      ({ day }) => !serviceSpikes.some((spike) => spike.day === day),
    );
    return [...serviceSpikes, ...principalSpikes];
  });
  return spikes.sort((a, b) => compareText(b.day, a.day) || b.ratio - a.ratio || compareText(a.principal, b.principal));
}
