import { z } from 'zod';
import { budgetSchema, createBudgetScope, DEFAULT_BUDGET_THRESHOLDS } from '../../billing/budgets/budget.js';
import * as budgets from '../../billing/budgets/budget-service.js';
import { requirePayer } from '../../billing/statements/statement-service.js';
import { usdSchema } from '../../cases/decision-schema.js';
import { UserError } from '../../common/errors.js';
import { parseUsd } from '../../common/money.js';
import { getPeriodAt } from '../../common/time.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { labelSchema, periodSchema, principalFilterSchema, whereSchema } from '../schemas.js';

const scopeFields = { principal: labelSchema.describe('`*` for all principals'), where: whereSchema };

const getCurrentPeriod = () => getPeriodAt(new Date());

export const listBudgets = defineOperation({
  method: 'GET',
  path: '/budgets',
  summary: 'Monthly budgets, and what has been spent of them',
  access: 'principal',
  input: z.strictObject({
    period: periodSchema.optional().describe('By default this month'),
    principal: principalFilterSchema,
  }),
  output: z.object({ items: z.array(budgetSchema) }),
  run: async ({ db, caller }, input) => ({
    items: await budgets.listBudgets(
      db,
      input.period ?? getCurrentPeriod(),
      resolvePrincipalScope(caller, input.principal),
    ),
  }),
});

export const setBudget = defineOperation({
  method: 'PUT',
  path: '/budgets/{principal}',
  summary: 'Set a monthly budget for a principal, or for the calls that match a filter',
  access: 'operator',
  input: z.strictObject({
    ...scopeFields,
    usd: usdSchema,
    alertOnForecast: z
      .boolean()
      .default(false)
      .describe("Also emit an event when the month's forecast exceeds the budget"),
    thresholds: z
      .array(z.int().min(1).max(10_000))
      .max(20)
      .default(DEFAULT_BUDGET_THRESHOLDS)
      .describe('The percentages at which an event is emitted'),
  }),
  output: budgetSchema,
  async run({ db, caller }, { principal, where, usd, thresholds, alertOnForecast }) {
    const amount = parseUsd(usd);
    if (amount <= 0n) throw new UserError('invalid', `usd must be > 0, got ${usd}.`);
    const scope = createBudgetScope(principal, where);
    if (scope.principal !== undefined) await requirePayer(db, principal);
    const limit = { ...scope, amount, thresholds, alertsOnForecast: alertOnForecast };
    return budgets.setBudget(db, limit, caller.actor, getCurrentPeriod());
  },
});

export const removeBudget = defineOperation({
  method: 'DELETE',
  path: '/budgets/{principal}',
  summary: "Remove a principal's budget",
  access: 'operator',
  input: z.strictObject(scopeFields),
  output: z.object({ principal: z.string() }),
  async run({ db }, { principal, where }) {
    await budgets.removeBudget(db, createBudgetScope(principal, where));
    return { principal };
  },
});
