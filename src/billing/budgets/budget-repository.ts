import { sql } from 'kysely';
import { addPeriods, type Day, type Period, toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { BudgetAlert, BudgetLimit, BudgetScope } from './budget.js';

const toKeyColumns = ({ principal = '', where }: BudgetScope) => ({ principal, filter: JSON.stringify(where) });

function buildKeyCondition(scope: BudgetScope) {
  const { principal, filter } = toKeyColumns(scope);
  return sql<boolean>`principal = ${principal} and filter = ${filter}`;
}

/** Lists every budget, or only those of `principal`. */
export async function listBudgetLimits(db: Db, principal?: string): Promise<(BudgetLimit & { setAt: Date })[]> {
  const rows = await db
    .selectFrom('budgets')
    .selectAll()
    .$if(principal !== undefined, (query) => query.where('principal', '=', principal ?? ''))
    .orderBy(sql`principal collate "C", filter <> '[]', filter collate "C"`)
    .execute();
  return rows.map(({ filter, ...row }) => ({
    ...row,
    principal: row.principal || undefined,
    where: JSON.parse(filter),
  }));
}

/** A new budget, or a new amount, re-arms the alerts. */
export async function upsertBudget(db: Db, budget: BudgetLimit & { actor: string }): Promise<void> {
  const { amount, thresholds, alertsOnForecast, actor } = budget;
  const isKey = buildKeyCondition(budget);
  const previous = await db
    .selectFrom('budgets')
    .select(['amount', 'setAt'])
    .where(isKey)
    .forUpdate()
    .executeTakeFirst();
  const isSameAmount = previous?.amount === amount;
  if (!isSameAmount) await db.deleteFrom('budgetAlerts').where(isKey).execute();
  const setAt = isSameAmount ? previous.setAt : new Date();
  const row = { ...toKeyColumns(budget), amount, thresholds, alertsOnForecast, actor, setAt };
  await db
    .insertInto('budgets')
    .values(row)
    .onConflict((conflict) => conflict.columns(['principal', 'filter']).doUpdateSet(row))
    .execute();
}

/** Returns false if there was no such budget. */
export async function deleteBudget(db: Db, scope: BudgetScope): Promise<boolean> {
  const rows = await db.deleteFrom('budgets').where(buildKeyCondition(scope)).returning('principal').execute();
  return rows.length > 0;
}

/** Returns the periods that have charges and are not closed, with one index lookup per period instead of a table scan. */
export async function findOpenPeriodsWithCharges(db: Db): Promise<Period[]> {
  const closedPeriods = new Set((await db.selectFrom('periods').select('period').execute()).map((row) => row.period));
  const periods: Period[] = [];
  for (let fromPeriod = '1970-01'; ;) {
    const { day } = await db
      .selectFrom('chargeTotals')
      .select(sql<Day | null>`min(day)`.as('day'))
      .where('day', '>=', `${fromPeriod}-01`)
      .executeTakeFirstOrThrow();
    if (day === null) return periods.filter((period) => !closedPeriods.has(period));
    periods.push(toPeriod(day));
    fromPeriod = addPeriods(toPeriod(day), 1);
  }
}

/** Returns a function that tells whether an alert of `period` has been emitted. */
export async function loadEmittedAlerts(db: Db, period: Period) {
  const rows = await db.selectFrom('budgetAlerts').selectAll().where('period', '=', period).execute();
  const getKey = (row: ReturnType<typeof toKeyColumns> & BudgetAlert) =>
    JSON.stringify([row.principal, row.filter, row.threshold, row.isForecast]);
  const keys = new Set(rows.map(getKey));
  return (scope: BudgetScope, alert: BudgetAlert): boolean => keys.has(getKey({ ...toKeyColumns(scope), ...alert }));
}

/** Returns false if the alert already exists. */
export async function insertBudgetAlert(
  db: Db,
  scope: BudgetScope,
  period: Period,
  alert: BudgetAlert,
): Promise<boolean> {
  const inserted = await db
    .insertInto('budgetAlerts')
    .values({ ...toKeyColumns(scope), period, ...alert })
    .onConflict((conflict) => conflict.doNothing())
    .returning('threshold')
    .executeTakeFirst();
  return inserted !== undefined;
}
