import { parseUsd } from '../../src/common/money.js';
import { addDays, addPeriods, type Day, getPeriodRange } from '../../src/common/time.js';
import { Random } from '../../src/demo/random.js';
import { countDays, listDays } from '../../src/reporting/spend/day-range.js';
import { calculateForecast, type DailySpend } from '../../src/reporting/spend/forecast.js';

/** The days of the month at whose start a forecast is made. */
export const FORECAST_DAYS = [5, 10, 15, 20, 25];

/**
 * Generates one team's daily spend, with 0 to 60 days before the month. Teams differ in their weekly pattern, growth
 * and noise. Some have a weekly job, one-day spikes or a lasting step.
 */
function generateTeam(random: Random, from: Day, until: Day): DailySpend[] {
  const weekendFactor = random.pick([0, 0.15, 0.3, 0.5, 0.8, 1, 1.3]);
  const jobWeekday = random.chance(0.2) ? random.integer(0, 6) : undefined;
  const dailyGrowth = 0.002 + 0.008 * random.normal();
  const noise = 0.05 + 0.25 * random.next();
  let level = 10 ** (1 + 2 * random.next());
  return listDays({ from: addDays(from, -random.pick([0, 14, 30, 60, 60])), until }).map((day) => {
    const weekday = new Date(day).getUTCDay();
    level *= Math.exp(dailyGrowth + 0.02 * random.normal() + (random.chance(0.008) ? 0.4 * random.normal() : 0));
    const pattern = (weekday % 6 === 0 ? weekendFactor : 1) + (weekday === jobWeekday ? 1.5 : 0);
    const spike = random.chance(0.015) ? 2 + 4 * random.next() : 1;
    const amount = parseUsd((level * pattern * spike * Math.exp(noise * random.normal())).toFixed(6));
    return { day, amount, recurring: amount };
  });
}

/** Returns, for each of `FORECAST_DAYS`, both methods' mean absolute percentage error and the range's coverage. */
export function evaluateForecasts(seed: number, monthCount: number) {
  const random = new Random(seed);
  const results = FORECAST_DAYS.map((dayOfMonth) => ({
    dayOfMonth,
    error: 0,
    straightLineError: 0,
    coverage: 0,
    count: 0,
  }));
  for (let month = 0; month < monthCount; month++) {
    const period = addPeriods('2026-01', random.integer(0, 23));
    const range = getPeriodRange(period);
    const spend = generateTeam(random, range.from, range.until);
    const toNumber = (usd: string): number => Number(parseUsd(usd));
    const actual = toNumber(calculateForecast(spend, period, range.until).spentUsd);
    for (const result of results) {
      const today = addDays(range.from, result.dayOfMonth - 1);
      const { spentUsd, forecastUsd, lowUsd, highUsd } = calculateForecast(
        spend.filter(({ day }) => day < today),
        period,
        today,
      );
      if (forecastUsd === null || lowUsd === null || highUsd === null) continue;
      const straightLine = (toNumber(spentUsd) * countDays(range)) / (result.dayOfMonth - 1);
      result.count += 1;
      result.error += Math.abs(toNumber(forecastUsd) / actual - 1);
      result.straightLineError += Math.abs(straightLine / actual - 1);
      result.coverage += Number(toNumber(lowUsd) <= actual && actual <= toNumber(highUsd));
    }
  }
  return results.map(({ dayOfMonth, count, error, straightLineError, coverage }) => ({
    dayOfMonth,
    count,
    error: error / count,
    straightLineError: straightLineError / count,
    coverage: coverage / count,
  }));
}
