import { apportionMoney, type Money, parseUsd } from '../../common/money.js';
import { addPeriods, DAY_MS, getPeriodRange, type Period, toPeriod } from '../../common/time.js';
import type { Pool } from '../../pricing/pools.js';

/** The least common multiple of 28 to 31, so that every whole month has the same weight. */
export const WHOLE_MONTH = 377_580n;

/** Returns the part of `period` in which the pool applies, out of `WHOLE_MONTH`. */
export function getActiveFraction(pool: Pool, period: Period): bigint {
  const month = getPeriodRange(period);
  const [monthStartMs, monthEndMs] = [Date.parse(month.from), Date.parse(month.until)];
  const startMs = Math.max(monthStartMs, Date.parse(pool.from));
  const endMs = Math.min(monthEndMs, Date.parse(pool.until ?? month.until));
  return (WHOLE_MONTH * BigInt(Math.max(endMs - startMs, 0) / DAY_MS)) / BigInt((monthEndMs - monthStartMs) / DAY_MS);
}

/** Returns the stated cost in an active `period`, prorated by day. Amortised amounts sum exactly to the prepayment. */
export function calculateStatedAmount(pool: Pool, period: Period): Money | undefined {
  if (pool.monthlyUsd !== undefined) return (parseUsd(pool.monthlyUsd) * getActiveFraction(pool, period)) / WHOLE_MONTH;
  if (pool.prepaidUsd === undefined) return undefined;
  const term: Period[] = [];
  for (let month = toPeriod(pool.from); `${month}-01` < (pool.until ?? ''); month = addPeriods(month, 1))
    term.push(month);
  const weights = term.map((month) => getActiveFraction(pool, month));
  return apportionMoney(parseUsd(pool.prepaidUsd), weights)[term.indexOf(period)];
}

/** Returns what the vendor invoices in `period`: a prepayment falls entirely in the first month of its term. */
export function calculateInvoicedAmount(pool: Pool, period: Period): Money | undefined {
  if (pool.prepaidUsd === undefined) return calculateStatedAmount(pool, period);
  return period === toPeriod(pool.from) ? parseUsd(pool.prepaidUsd) : 0n;
}
