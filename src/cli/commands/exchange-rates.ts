import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { defineCommand } from '../command.js';
import { renderTable } from '../layout.js';
import { type Lines, printResult } from '../output.js';
import { runOperation } from '../session.js';
import { createRequiredPeriodOption } from './statements.js';

const renderRates = (rates: OperationOutput<'listExchangeRates'>['items']): Lines =>
  rates.length === 0
    ? 'There are no exchange rates.'
    : renderTable(rates, [
        { title: 'Month', cell: (rate) => rate.period },
        { title: 'Rate', cell: (rate) => `1 ${rate.currency} = ${rate.usdPerUnit} USD` },
        { title: 'Frozen at issue', cell: (rate) => rate.issuedUsdPerUnit ?? '' },
        { title: 'Set by', cell: (rate) => rate.setBy },
      ]);

export function addExchangeRatesCommand(program: Command): void {
  const example = 'exchange-rates set EUR 1.08 --period 2026-11';
  const parent = defineCommand(
    program,
    'exchange-rates',
    'Set monthly rates for bills and reports in other currencies',
    [example],
  );

  defineCommand(parent, 'set', "Set a currency's rate for a month", [example])
    .argument('<currency>', 'an ISO 4217 code')
    .argument('<usd>', 'the dollars that one unit of it buys')
    .addOption(createRequiredPeriodOption())
    .action(async (currency: string, usdPerUnit: string, { period }: { period: string }) =>
      printResult(await runOperation('setExchangeRate', { period, currency, usdPerUnit }), (rate) =>
        renderRates([rate]),
      ),
    );

  defineCommand(parent, 'list', 'List exchange rates', ['exchange-rates list']).action(async () =>
    printResult((await runOperation('listExchangeRates', {})).items, renderRates),
  );
}
