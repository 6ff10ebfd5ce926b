import { type Command, Option } from 'commander';
import type { OperationInput, OperationOutput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { formatCount } from '../../common/format.js';
import { formatUsd } from '../../common/money.js';
import { describePoolCost, describePoolMatch } from '../../common/pool-description.js';
import { defineCommand, parseDayArgument, parseIntegerArgument, parseUsdArgument } from '../command.js';
import { formatHeading, renderFields, renderTable } from '../layout.js';
import { joinBlocks, type Lines, printResult } from '../output.js';
import { applyRuleChange } from '../rule-change.js';
import { runOperation } from '../session.js';
import { createDefaultPeriodOption } from './statements.js';

const renderPool = ({ pool, month }: OperationOutput<'listPools'>['items'][number]): Lines => [
  formatHeading(pool.name),
  renderFields([
    ['Calls', describePoolMatch(pool)],
    ['Cost', describePoolCost(pool)],
    ['In this month', month ? formatUsd(month.usd) : 'outside its dates, or no bill line matches'],
    ['On the bill of', month?.billedBy],
    ['Tokens', month && formatCount(month.tokens)],
    ['List value', month?.listValueUsd && formatUsd(month.listValueUsd)],
    ['Utilisation', typeof month?.utilisationPercent === 'number' ? `${month.utilisationPercent}%` : undefined],
  ]),
  renderTable(month?.shares ?? [], [
    { title: 'Principal', cell: (share) => share.principal },
    { title: 'Share', cell: (share) => formatUsd(share.usd), alignRight: true },
  ]),
];

const describeSavedPool = ({ pool }: OperationOutput<'putPool'>): string =>
  `Pool ${pool.name} costs ${describePoolCost(pool)}, divided among the calls with ${describePoolMatch(pool)}.`;

export function addPoolsCommand(program: Command): void {
  const pools = defineCommand(program, 'pools', 'Divide fixed costs among the calls that use them', [
    'pools list --period 2026-11',
  ]);

  defineCommand(
    pools,
    'add <name>',
    'Add a fixed cost, or replace the pool with that name. Its calls are no longer charged per token.',
    [
      'pools add ptu --host acme-ptu.openai.azure.com --from 2026-11-01 --monthly-usd 12000',
      'pools add ptu --model ptu-gpt4o --from 2026-11-01 --bill-match "Provisioned Managed"',
      'pools add gpus --host llm.internal --from 2026-11-01 --until 2027-11-01 --prepaid-usd 240000',
    ],
  )
    .option('--host <host>', 'match calls to this server address')
    .option('--provider <name>', 'match calls to this provider')
    .option('--model <name>', 'match calls to this model or deployment')
    .option('--service <name>', "match this service's calls")
    .requiredOption('--from <day>', 'its first day', parseDayArgument)
    .option('--until <day>', 'the first day on which it no longer applies', parseDayArgument)
    .option('--monthly-usd <usd>', 'its cost per month, prorated in a partial month', parseUsdArgument)
    .option('--prepaid-usd <usd>', 'a prepayment, amortised from --from to --until', parseUsdArgument)
    .option('--bill-match <text>', 'text in its bill lines; with no amount, their total is its cost')
    .option('--capacity-tokens <tokens>', 'its capacity per month, for utilisation', parseIntegerArgument)
    .addOption(
      new Option('--divide-by <weight>', 'the weight of a call (default: list-value)').choices([
        'list-value',
        'tokens',
      ]),
    )
    .addOption(
      new Option('--unused-paid-by <payer>', 'who pays for unused capacity (default: users)').choices([
        'users',
        'operator',
      ]),
    )
    .action((name: string, options: Omit<OperationInput<'putPool'>, 'name'>) =>
      applyRuleChange((call) => call('putPool', { name, ...options }), describeSavedPool),
    );

  defineCommand(pools, 'list', "Show each pool's cost, utilisation and shares", ['pools list --period 2026-11'])
    .addOption(createDefaultPeriodOption())
    .action(async (input: { period: string }) =>
      printResult((await runOperation('listPools', input)).items, (items) =>
        items.length === 0 ? 'There are no pools.' : joinBlocks(...items.map(renderPool)),
      ),
    );

  defineCommand(pools, 'end <name>', 'End a pool, and keep its past months', ['pools end ptu --until 2027-03-01'])
    .requiredOption('--until <day>', 'the first day on which it no longer applies', parseDayArgument)
    .action((name: string, { until }: { until: string }) =>
      applyRuleChange(async (call) => {
        const pool = (await call('listPools', {})).items.find((item) => item.pool.name === name)?.pool;
        if (!pool) throw new UserError('not_found', `There is no pool named ${name}.`);
        if (pool.prepaidUsd)
          throw new UserError('conflict', `${name} is prepaid, and ends with its term on ${pool.until}.`);
        return call('putPool', { ...pool, until });
      }, describeSavedPool),
    );

  defineCommand(pools, 'remove <name>', 'Remove a pool from every month. Closed months are corrected.', [
    'pools remove ptu',
  ]).action((name: string) =>
    applyRuleChange(
      (call) => call('removePool', { name }),
      () => `Removed pool ${name}.`,
    ),
  );
}
