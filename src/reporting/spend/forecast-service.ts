import { compareText } from '../../common/compare.js';
import { parseUsd } from '../../common/money.js';
import { type Day, type Period, toDay } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { compareAmountsDescending } from '../report.js';
import { calculateForecast, getForecastRange } from './forecast.js';
import { sumDailyCharges } from './spend-query-repository.js';

/**
 * Forecasts what each principal is billed or has held. With `asOf`, as it would have at the start of that day, from
 * the calls made before it.
 */
export async function forecastPrincipals(db: Db, period: Period, asOf: Day | undefined, principal?: string) {
  const today = asOf ?? getToday();
  const range = getForecastRange(period, today);
  const charges = await sumDailyCharges(db, asOf && asOf < range.until ? { ...range, until: asOf } : range, principal);
  const principals = [...Map.groupBy(charges, (charge) => charge.principal)]
    .map(([name, spend]) => ({ principal: name, ...calculateForecast(spend, period, today) }))
    .sort(
      (a, b) =>
        compareAmountsDescending(parseUsd(a.forecastUsd ?? a.spentUsd), parseUsd(b.forecastUsd ?? b.spentUsd)) ||
        compareText(a.principal, b.principal),
    );
  return { period, asOf: today, total: calculateForecast(charges, period, today), principals };
}

export const getToday = (): Day => toDay(Date.now() * 1000);
