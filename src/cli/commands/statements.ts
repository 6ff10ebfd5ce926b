import { type Command, Option } from 'commander';
import type { OperationInput, OperationOutput } from '../../api/operations/index.js';
import { STATEMENT_ITEMS } from '../../billing/statements/items.js';
import { UserError } from '../../common/errors.js';
import { formatExactUsd } from '../../common/money.js';
import { getPeriodAt } from '../../common/time.js';
import { createPeriodOption, defineCommand, parseDayArgument, parseIntegerArgument } from '../command.js';
import { formatHeading, renderTable } from '../layout.js';
import { isJsonOutput, joinBlocks, type Lines, printResult, streamToStdout } from '../output.js';
import { runOperation } from '../session.js';
import { formatCommand, formatTimestamp, green, yellow } from '../text.js';
import { BREAKDOWNS, renderStatement, renderStatementCalls, renderStatements } from '../views/statement.js';

export const createDefaultPeriodOption = (): Option =>
  createPeriodOption('the month').default(getPeriodAt(new Date()), 'this month');
export const createRequiredPeriodOption = (): Option => createPeriodOption('the month').makeOptionMandatory();

export const createCurrencyOption = (): Option =>
  new Option('--currency <code>', "convert amounts at the month's exchange rate");

export function rejectJsonOutput(usage: string): void {
  if (isJsonOutput()) throw new UserError('invalid', `${usage} does not write JSON. Remove --json.`);
}

interface StatementOptions {
  period: string;
  format?: 'csv' | 'html';
  currency?: string;
  by: (typeof BREAKDOWNS)[number][];
}

export function addStatementCommand(program: Command): void {
  defineCommand(program, 'statement <principal>', "Show a principal's statement. For the operator's, use @operator.", [
    'statement search --period 2026-11',
    'statement search --period 2026-11 --by day line',
    'statement search --period 2026-11 --format html > statement.html',
  ])
    .addOption(createDefaultPeriodOption())
    .addOption(new Option('--by <what...>', 'the tables to show').choices(BREAKDOWNS).default(['service', 'model']))
    .addOption(new Option('--format <format>', 'write a file to standard output').choices(['csv', 'html']))
    .addOption(createCurrencyOption())
    .action(async (principal: string, { period, format, by, currency }: StatementOptions) => {
      if (!format)
        return printResult(await runOperation('getStatement', { period, principal, currency }), (statement) =>
          renderStatement(statement, by),
        );
      rejectJsonOutput(`--format ${format}`);
      await streamToStdout((await runOperation('downloadStatement', { period, principal, format, currency })).body);
    });
}

type CallOptions = Omit<OperationInput<'listStatementCalls'>, 'principal'> & { case?: string };

export function addStatementsCommand(program: Command): void {
  const statements = defineCommand(
    program,
    'statements',
    'List and accept statements, and list the calls behind a line',
    ['statements list --period 2026-11'],
  );

  defineCommand(statements, 'list', "List a month's statements", ['statements list --period 2026-11'])
    .addOption(createDefaultPeriodOption())
    .action(async (input: { period: string }) =>
      printResult((await runOperation('listStatements', input)).items, renderStatements),
    );

  defineCommand(
    statements,
    'calls <principal>',
    'Show the calls, rates and decisions behind a statement or its lines',
    [
      'statements calls search --period 2026-11 --line 3f9a61c07b2e',
      'statements calls search --period 2026-11 --day 2026-11-03 --model gpt-4o',
    ],
  )
    .addOption(createDefaultPeriodOption())
    .option('--line <id>', 'only this line, by the id shown by `statement --by line`')
    .option('--day <day>', 'only calls made on this day', parseDayArgument)
    .option('--service <name>', "only this service's calls")
    .option('--model <name>', 'only calls to this model')
    .addOption(new Option('--item <item>', 'only this kind of line').choices(STATEMENT_ITEMS))
    .option('--case <id>', 'only what this case settled')
    .addOption(new Option('--sort <order>', 'by day, or costliest first').choices(['day', 'cost']))
    .option('--limit <calls>', 'the number of calls to show, up to 1000', parseIntegerArgument, 50)
    .option('--cursor <next>', 'continue from the `next` value of a previous --json result')
    .action(async (principal: string, { case: caseId, ...options }: CallOptions) => {
      await printResult(
        await runOperation('listStatementCalls', { ...options, caseId, principal }),
        renderStatementCalls,
      );
    });

  defineCommand(statements, 'accept <principal>', 'Accept an issued statement', [
    'statements accept search --period 2026-11',
  ])
    .addOption(createRequiredPeriodOption())
    .action(async (principal: string, { period }: { period: string }) => {
      await printResult(
        await runOperation('acceptStatement', { period, principal }),
        ({ number, acceptedBy, acceptedAt }) =>
          `${number} was accepted by ${acceptedBy} at ${formatTimestamp(acceptedAt ?? 0)}.`,
      );
    });
}

const renderChecklist = ({ period, state, graceEndsAt, steps }: OperationOutput<'getChecklist'>): Lines =>
  joinBlocks(
    formatHeading(
      state === 'closed'
        ? `${period} is closed. Any later change is a correction in the open period.`
        : `${period} ${state === 'open' ? 'is open' : 'has ended'}. Its grace time is over at ${formatTimestamp(graceEndsAt)}.`,
    ),
    steps.map(({ done, summary, next }) => [
      `${done ? green('done ') : yellow('to do')}  ${summary}`,
      next !== null && `       ${formatCommand(next)}`,
    ]),
  );

export function addChecklistCommand(program: Command): void {
  defineCommand(program, 'checklist', 'Show the steps that remain before a month closes', [
    'checklist --period 2026-11',
  ])
    .addOption(createRequiredPeriodOption())
    .action(async (input: { period: string }) =>
      printResult(await runOperation('getChecklist', input), renderChecklist),
    );
}

const formatNonZeroUsd = (usd: string): string => (usd === '0' ? '' : formatExactUsd(usd));

const renderTrialBalance = ({ accounts, debitUsd, creditUsd }: OperationOutput<'getTrialBalance'>): Lines =>
  renderTable(
    [...accounts, { account: 'Total', party: '', debitUsd, creditUsd }],
    [
      { title: 'Account', cell: (row) => row.account },
      { title: 'Party', cell: (row) => row.party },
      { title: 'Debit', cell: (row) => formatNonZeroUsd(row.debitUsd), alignRight: true },
      { title: 'Credit', cell: (row) => formatNonZeroUsd(row.creditUsd), alignRight: true },
    ],
  );

export function addTrialBalanceCommand(program: Command): void {
  defineCommand(program, 'trial-balance', 'Show the balance of every account', ['trial-balance --period 2026-11'])
    .addOption(createPeriodOption('only amounts booked in this month'))
    .action(async (input: { period?: string }) => {
      await printResult(await runOperation('getTrialBalance', input), (balance) =>
        balance.accounts.length === 0 ? 'Nothing has been booked.' : renderTrialBalance(balance),
      );
    });
}
