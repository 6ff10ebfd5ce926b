import { UserError } from '../../common/errors.js';
import { sumMoney } from '../../common/money.js';
import { ANY_PRINCIPAL, formatBudgetScope } from '../../common/spend-labels.js';
import { getPeriodEnd, type Period, toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { emitEvents } from '../../notifications/event-repository.js';
import type { LedgerEvent } from '../../notifications/events.js';
import { calculateForecast, getForecastRange } from '../../reporting/spend/forecast.js';
import { getToday } from '../../reporting/spend/forecast-service.js';
import { parseFilter, parseStoredFilter } from '../../reporting/spend/spend-keys.js';
import { sumDailyCharges } from '../../reporting/spend/spend-query-repository.js';
import { loadSpendKeys, queryDailyCosts } from '../../reporting/spend/spend-service.js';
import { convertUsd } from '../currencies/conversion.js';
import { findReportingRate } from '../currencies/exchange-rate-service.js';
import { findUnbookedCharges } from '../settlement/settlement-service.js';
import {
  type Budget,
  type BudgetAlert,
  type BudgetLimit,
  type BudgetScope,
  evaluateBudget,
  listDueAlerts,
} from './budget.js';
import {
  deleteBudget,
  findOpenPeriodsWithCharges,
  insertBudgetAlert,
  listBudgetLimits,
  loadEmittedAlerts,
  upsertBudget,
} from './budget-repository.js';

async function evaluateBudgets(db: Db, limits: readonly BudgetLimit[], period: Period): Promise<Budget[]> {
  if (limits.length === 0) return [];
  const today = getToday();
  const range = getForecastRange(period, today);
  const charges = await sumDailyCharges(db, range, limits.length === 1 ? limits[0]?.principal : undefined);
  for (const { account, party, day, amount } of await findUnbookedCharges(db, period)) {
    if (account === 'billed' && toPeriod(day) === period)
      charges.push({ day, principal: party, amount, billed: amount, recurring: 0n });
  }
  const keys = await loadSpendKeys(db);
  const budgets: Budget[] = [];
  for (const limit of limits) {
    if (limit.where.length > 0) {
      const costs = await queryDailyCosts(db, range, parseStoredFilter(keys, limit.where, limit.principal));
      budgets.push(evaluateBudget(limit, period, calculateForecast(costs, period, today), null));
      continue;
    }
    const spend = charges.filter(({ principal }) => (limit.principal ?? principal) === principal);
    const billed = sumMoney(spend.filter(({ day }) => toPeriod(day) === period).map((charge) => charge.billed));
    budgets.push(evaluateBudget(limit, period, calculateForecast(spend, period, today), billed));
  }
  const rate = await findReportingRate(db, period);
  if (!rate) return budgets;
  return budgets.map((budget) => ({
    ...budget,
    converted: { ...rate, budget: convertUsd(budget.budgetUsd, rate), spent: convertUsd(budget.spentUsd, rate) },
  }));
}

/** Evaluates each budget, or only those of `principal`, against the calls made in `period`. */
export const listBudgets = async (db: Db, period: Period, principal?: string): Promise<Budget[]> =>
  evaluateBudgets(db, await listBudgetLimits(db, principal), period);

/** Returns the budget, evaluated for `period`. */
export async function setBudget(db: Db, budget: BudgetLimit, actor: string, period: Period): Promise<Budget> {
  parseFilter(await loadSpendKeys(db), budget.where);
  const limit = { ...budget, thresholds: [...new Set(budget.thresholds)].sort((a, b) => a - b) };
  await db.transaction().execute((trx) => upsertBudget(trx, { ...limit, actor }));
  await emitBudgetAlerts(db);
  return (await evaluateBudgets(db, [limit], period))[0] as Budget;
}

export async function removeBudget(db: Db, scope: BudgetScope): Promise<void> {
  if (await deleteBudget(db, scope)) return;
  const name = formatBudgetScope({ principal: scope.principal ?? ANY_PRINCIPAL, where: scope.where });
  throw new UserError('not_found', `${name} has no budget.`);
}

function createAlertEvent(budget: Budget, { threshold, isForecast }: BudgetAlert): LedgerEvent {
  const { principal, where, period, budgetUsd, spentUsd, billedUsd, percent, forecastUsd, lowUsd, highUsd } = budget;
  const data = { principal, ...(where.length > 0 && { where }), period, budgetUsd, spentUsd, billedUsd, percent };
  return isForecast
    ? { type: 'BudgetForecastExceeded', data: { ...data, forecastUsd, lowUsd, highUsd } }
    : { type: 'BudgetThresholdReached', data: { ...data, threshold } };
}

/**
 * Emits one event for each alert that is due in each open period, unless the period ended before the budget was set.
 * Safe to call repeatedly and concurrently.
 */
export async function emitBudgetAlerts(db: Db): Promise<void> {
  const allLimits = await listBudgetLimits(db);
  if (allLimits.length === 0) return;
  const periods = new Set([...(await findOpenPeriodsWithCharges(db)), toPeriod(getToday())]);
  for (const period of periods) {
    const limits = allLimits.filter(({ setAt }) => setAt < getPeriodEnd(period));
    const isEmitted = await loadEmittedAlerts(db, period);
    for (const [index, budget] of (await evaluateBudgets(db, limits, period)).entries()) {
      const scope = limits[index] as BudgetScope;
      for (const alert of listDueAlerts(budget).filter((due) => !isEmitted(scope, due))) {
        await db.transaction().execute(async (trx) => {
          if (await insertBudgetAlert(trx, scope, period, alert))
            await emitEvents(trx, [createAlertEvent(budget, alert)]);
        });
      }
    }
  }
}
