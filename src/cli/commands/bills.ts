import { basename } from 'node:path';
import { type Command, Option } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { GAP_RULES } from '../../billing/tie-out/gap-rules.js';
import { createPeriodOption, defineCommand, parseIntegerArgument, readTextFile } from '../command.js';
import { printResult } from '../output.js';
import { runOperation } from '../session.js';
import {
  GAP_BREAKDOWNS,
  renderBillComparison,
  renderBillImport,
  renderBills,
  renderGapSettlement,
} from '../views/bills.js';
import { createRequiredPeriodOption } from './statements.js';

export function addBillsCommand(program: Command): void {
  const bills = defineCommand(program, 'bills', "Tie the ledger out to providers' bills", [
    'bills import openai-cost.csv openai-usage.csv',
    'bills compare --period 2026-11',
    'bills settle --period 2026-11 --rule cause',
  ]);

  defineCommand(
    bills,
    'import <files...>',
    'Import cost and usage reports. A revised report replaces the previous one.',
    [
      'bills import openai-cost.csv openai-usage.csv anthropic-*.json',
      'bills import invoice.csv --provider mistral --decimal comma --date-order dmy',
    ],
  )
    .addOption(
      new Option('--decimal <mark>', 'the decimal separator, for ambiguous numbers such as 1,234').choices([
        'point',
        'comma',
      ]),
    )
    .addOption(
      new Option('--date-order <order>', 'the field order, for ambiguous dates such as 03/11/2026').choices([
        'dmy',
        'mdy',
      ]),
    )
    .option('--provider <name>', 'the provider, for a file with no provider column')
    .option('--account <name>', "the provider account, to keep its bills separate from other accounts'")
    .action(async (paths: string[], options: Omit<OperationInput<'importBills'>, 'files'>) => {
      const { validateBillFile } = await import('../../billing/bills/bill-file.js');
      const files = [];
      for (const path of paths) files.push(validateBillFile({ name: basename(path), text: await readTextFile(path) }));
      await printResult(await runOperation('importBills', { files, ...options }), renderBillImport);
    });

  defineCommand(bills, 'list', 'List imported reports', ['bills list --period 2026-11'])
    .addOption(createPeriodOption())
    .action(async (input: { period?: string }) =>
      printResult((await runOperation('listBills', input)).items, renderBills),
    );

  defineCommand(bills, 'remove', 'Remove an imported report', ['bills remove 3'])
    .argument('<bill>', 'the id shown by `bills list`', parseIntegerArgument)
    .action(async (billId: number) =>
      printResult(await runOperation('removeBill', { billId }), () => `Bill ${billId} is removed.`),
    );

  defineCommand(bills, 'compare', 'Show the gap between the bills and the ledger, and its causes', [
    'bills compare --period 2026-11',
    'bills compare --period 2026-11 --by day',
  ])
    .addOption(createRequiredPeriodOption())
    .addOption(
      new Option('--by <what...>', 'the tables to show').choices(GAP_BREAKDOWNS).default(['model', 'token-type']),
    )
    .action(async ({ period, by }: { period: string; by: (typeof GAP_BREAKDOWNS)[number][] }) => {
      await printResult(await runOperation('compareBills', { period }), (comparison) =>
        renderBillComparison(comparison, by),
      );
    });

  defineCommand(
    bills,
    'settle',
    "Book the gap, so that each provider's account equals its bill. It is safe to repeat.",
    ['bills settle --period 2026-11', 'bills settle --period 2026-11 --rule cause --preview'],
  )
    .addOption(createRequiredPeriodOption())
    .addOption(
      new Option(
        '--rule <rule>',
        'who pays the gap: the operator, all principals by spend, or whoever caused each part (default: the previous rule, or operator)',
      ).choices(GAP_RULES),
    )
    .option('--provider <name>', 'settle only this provider, and set only its rule')
    .option('--complete', 'treat the bills as complete, even if they omit days that have calls')
    .option('--preview', 'show the shares without booking them')
    .action(async (input: OperationInput<'settleBills'>) =>
      printResult(await runOperation('settleBills', input), renderGapSettlement),
    );
}
