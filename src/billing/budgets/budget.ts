import { z } from 'zod';
import { type Money, parseUsd, toUsd } from '../../common/money.js';
import { ANY_PRINCIPAL } from '../../common/spend-labels.js';
import type { Period } from '../../common/time.js';
import type { Forecast } from '../../reporting/spend/forecast.js';
import { forecastFields } from '../../reporting/spend/spend-schema.js';
import { usdSchema } from '../statements/statement-schema.js';

export const DEFAULT_BUDGET_THRESHOLDS = [50, 80, 100];

export const budgetSchema = z.object({
  principal: z.string().describe('`*` for a budget over all principals'),
  where: z.array(z.string()).describe('KEY=VALUE conditions on the calls that count'),
  period: z.string(),
  budgetUsd: usdSchema.describe('Per month'),
  thresholds: z.array(z.number()).describe('Percentages of the budget'),
  alertOnForecast: z.boolean(),
  spentUsd: usdSchema.describe(
    "The principal's billed, held and quarantined amounts for the period. With `where`, the cost of its matching calls",
  ),
  billedUsd: usdSchema.nullable().describe('Null with `where`'),
  percent: z.number(),
  reached: z.array(z.number()).describe('The thresholds that the spend is at or over'),
  converted: z
    .object({
      currency: z.string(),
      usdPerUnit: z.string(),
      ratePeriod: z.string(),
      budget: z.string(),
      spent: z.string(),
    })
    .optional()
    .describe('The amounts in the reporting currency'),
  ...forecastFields,
});

export type Budget = z.infer<typeof budgetSchema>;

/** Identifies a budget. `where` is sorted, and `principal` is undefined for all principals. */
export interface BudgetScope {
  principal: string | undefined;
  where: string[];
}

export interface BudgetLimit extends BudgetScope {
  amount: Money;
  thresholds: number[];
  alertsOnForecast: boolean;
}

export const createBudgetScope = (principal: string, where: readonly string[]): BudgetScope => ({
  principal: principal === ANY_PRINCIPAL ? undefined : principal,
  where: [...new Set(where)].sort(),
});

/** The spend in `forecast` includes held and quarantined amounts, because a runaway loop is often held at first. */
export function evaluateBudget(limit: BudgetLimit, period: Period, forecast: Forecast, billed: Money | null): Budget {
  const { principal = ANY_PRINCIPAL, where, amount, thresholds } = limit;
  const spent = parseUsd(forecast.spentUsd);
  return {
    principal,
    where,
    period,
    budgetUsd: toUsd(amount),
    thresholds,
    alertOnForecast: limit.alertsOnForecast,
    ...forecast,
    billedUsd: billed === null ? null : toUsd(billed),
    percent: Number((spent * 1000n) / amount) / 10,
    reached: thresholds.filter((threshold) => spent * 100n >= amount * BigInt(threshold)),
  };
}

export interface BudgetAlert {
  threshold: number;
  isForecast: boolean;
}

/** A forecast alert is a warning, so there is none once the budget is spent. */
export function listDueAlerts({ reached, alertOnForecast, budgetUsd, spentUsd, forecastUsd }: Budget): BudgetAlert[] {
  const alerts = reached.map((threshold) => ({ threshold, isForecast: false }));
  const amount = parseUsd(budgetUsd);
  if (alertOnForecast && parseUsd(spentUsd) < amount && parseUsd(forecastUsd ?? '0') > amount)
    alerts.push({ threshold: 100, isForecast: true });
  return alerts;
}
