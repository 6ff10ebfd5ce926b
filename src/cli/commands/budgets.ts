import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { formatExactUsd, formatUsd } from '../../common/money.js';
import { formatBudgetScope } from '../../common/spend-labels.js';
import { defineCommand, parseIntegerArgument, parseUsdArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { type Lines, printResult } from '../output.js';
import { runOperation } from '../session.js';
import { createWhereOption } from '../spend-options.js';
import { formatForecastRange } from '../views/spend.js';
import { createDefaultPeriodOption } from './statements.js';

const formatAlerts = ({ thresholds, alertOnForecast }: OperationOutput<'setBudget'>): string =>
  [...thresholds.map((value) => `${value}%`), ...(alertOnForecast ? ['a forecast over budget'] : [])].join(', ');

const renderBudgets = (budgets: OperationOutput<'listBudgets'>['items']): Lines =>
  budgets.length === 0
    ? 'There are no budgets.'
    : renderTable(budgets, [
        { title: 'Principal', cell: formatBudgetScope },
        { title: 'Budget', cell: (budget) => formatExactUsd(budget.budgetUsd), alignRight: true },
        { title: 'Spent', cell: (budget) => formatUsd(budget.spentUsd), alignRight: true },
        { title: 'Of it billed', cell: ({ billedUsd }) => (billedUsd ? formatUsd(billedUsd) : ''), alignRight: true },
        {
          title: 'Converted',
          cell: ({ converted }) => (converted ? `${converted.spent} of ${converted.budget} ${converted.currency}` : ''),
        },
        { title: 'Used', cell: (budget) => `${budget.percent}%`, alignRight: true },
        { title: 'Forecast', cell: ({ forecastUsd }) => (forecastUsd ? formatUsd(forecastUsd) : ''), alignRight: true },
        { title: '80% range', cell: formatForecastRange, alignRight: true, optional: true },
        { title: 'Events at', cell: formatAlerts },
      ]);

export function addBudgetsCommand(program: Command): void {
  const budgets = defineCommand(program, 'budgets', 'Set monthly budgets, with events at thresholds', [
    'budgets set search 5000',
    'budgets list',
  ]);

  defineCommand(budgets, 'set <principal>', "Set a principal's monthly budget. The principal * means all of them.", [
    'budgets set search 5000 --at 75,100,120',
    "budgets set '*' 800 --where customer=acme --forecast",
  ])
    .argument('<usd>', 'dollars per month', parseUsdArgument)
    .option('--at <percents>', 'the percentages at which to emit an event (default: 50,80,100)', (text) =>
      text.split(',').map((percent) => parseIntegerArgument(percent.trim().replace(/%$/, ''))),
    )
    .addOption(createWhereOption())
    .option('--forecast', "also emit an event when the month's forecast exceeds the budget")
    .action(
      async (
        principal: string,
        usd: string,
        { at, where, forecast }: { at?: number[]; where?: string[]; forecast?: boolean },
      ) => {
        await printResult(
          await runOperation('setBudget', { principal, usd, where, thresholds: at, alertOnForecast: forecast }),
          (budget) =>
            `${formatBudgetScope(budget)} has ${formatExactUsd(budget.budgetUsd)} a month, with events at ${formatAlerts(budget)}.`,
        );
      },
    );

  defineCommand(budgets, 'list', 'List budgets and the spend against them', ['budgets list --period 2026-11'])
    .addOption(createDefaultPeriodOption())
    .action(async (input: { period: string }) =>
      printResult((await runOperation('listBudgets', input)).items, renderBudgets),
    );

  defineCommand(budgets, 'remove <principal>', "Remove a principal's budget", ['budgets remove search'])
    .addOption(createWhereOption())
    .action(async (principal: string, { where = [] }: { where?: string[] }) =>
      printResult(
        await runOperation('removeBudget', { principal, where }),
        (removed) => `${formatBudgetScope({ ...removed, where })} has no budget now.`,
      ),
    );
}
