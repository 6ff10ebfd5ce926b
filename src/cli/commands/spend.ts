import { type Command, Option } from 'commander';
import { formatCount } from '../../common/format.js';
import { MAX_SPEND_ROWS } from '../../common/report-limit.js';
import { getPeriodAt } from '../../common/time.js';
import {
  createPeriodOption,
  createPrincipalOption,
  defineCommand,
  parseDayArgument,
  parsePeriodArgument,
} from '../command.js';
import { createLimitOption } from '../lists.js';
import { printDiagnostic, printResult, streamToStdout } from '../output.js';
import { runOperation } from '../session.js';
import { createByOption, createWhereOption, resolveRowLimit } from '../spend-options.js';
import { renderBreakdown, renderComparison, renderCostliest, renderForecast, renderSpikes } from '../views/spend.js';

interface RangeOptions {
  period?: string;
  from?: string;
  to?: string;
  principal?: string;
}

interface QueryOptions extends RangeOptions {
  where?: string[];
  by?: string[];
  limit?: number;
}

const addRangeOptions = (command: Command): Command =>
  command
    .addOption(createPeriodOption('the month (default: this one)').conflicts(['from', 'to']))
    .option('--from <day>', 'the first day, such as 2026-11-03', parseDayArgument)
    .option('--to <day>', 'the day after the last', parseDayArgument)
    .addOption(createPrincipalOption("only this principal's calls"));

const applyDefaultPeriod = <Options extends RangeOptions>(options: Options): Options =>
  (options.period ?? options.from ?? options.to) ? options : { ...options, period: getPeriodAt(new Date()) };

async function runSpend({ csv, by = [], ...options }: QueryOptions & { csv?: boolean }): Promise<void> {
  const input = { ...applyDefaultPeriod(options), by };
  if (csv) return streamToStdout((await runOperation('downloadSpend', input)).body);
  const breakdown = await runOperation('querySpend', { ...input, limit: resolveRowLimit(options.limit) });
  await printResult(breakdown, (result) => renderBreakdown(by, result));
}

export function addSpendCommand(program: Command): void {
  const examples = [
    'spend --period 2026-11 --by feature',
    'spend --from 2026-11-02 --to 2026-11-09 --by customer,model --where feature=search',
  ];
  const spend = defineCommand(
    program,
    'spend',
    'Show cost by any key, why it changed, and where the month will end. `show` is the default subcommand.',
    [...examples, 'spend compare --period 2026-11 --against 2026-10'],
  );
  addRangeOptions(
    defineCommand(spend, 'show', 'Show the cost of calls, grouped and filtered', examples, { isDefault: true }),
  )
    .addOption(createByOption('group by these'))
    .addOption(createWhereOption())
    .addOption(createLimitOption())
    .option('--csv', 'write every group as CSV')
    .action(runSpend);

  addRangeOptions(
    defineCommand(spend, 'compare', 'Explain why the cost of two ranges differs', [
      'spend compare --period 2026-11 --against 2026-10',
      'spend compare --from 2026-11-09 --to 2026-11-16 --against-from 2026-11-02 --against-to 2026-11-09',
    ]),
  )
    .addOption(
      new Option('--against <month>', 'the month to compare with')
        .argParser(parsePeriodArgument)
        .conflicts(['againstFrom', 'againstTo']),
    )
    .option('--against-from <day>', 'the first day to compare with', parseDayArgument)
    .option('--against-to <day>', 'the day after the last to compare with', parseDayArgument)
    .addOption(createByOption('list what moved most among these'))
    .addOption(createWhereOption())
    .action(async (options: QueryOptions) =>
      printResult(await runOperation('compareSpend', applyDefaultPeriod(options)), renderComparison),
    );

  defineCommand(spend, 'forecast', "Forecast each principal's total at the end of the month", [
    'spend forecast',
    'spend forecast --as-of 2026-11-15',
  ])
    .addOption(createPeriodOption('the month (default: this one)'))
    .option('--as-of <day>', 'use only the calls made before this day', parseDayArgument)
    .addOption(createPrincipalOption('only this principal'))
    .action(async (options: { period?: string; asOf?: string; principal?: string }) =>
      printResult(await runOperation('forecastSpend', options), renderForecast),
    );

  addRangeOptions(
    defineCommand(spend, 'spikes', 'List the days on which a principal or service spent far more than usual', [
      'spend spikes --period 2026-11',
    ]),
  ).action(async (options: RangeOptions) =>
    printResult((await runOperation('listSpendSpikes', applyDefaultPeriod(options))).items, renderSpikes),
  );
}

async function runTraceList({ conversations, ...options }: QueryOptions & { conversations?: boolean }): Promise<void> {
  const input = { ...applyDefaultPeriod(options), limit: resolveRowLimit(options.limit) };
  const { items } = await runOperation(conversations ? 'listConversations' : 'listTraces', input);
  if (options.limit === undefined && items.length === MAX_SPEND_ROWS)
    printDiagnostic(`warning: only the costliest ${formatCount(MAX_SPEND_ROWS)} are listed.`);
  await printResult<(typeof items)[number][]>(items, (rows) =>
    renderCostliest(rows, conversations ? 'Conversation' : 'Trace', (row) =>
      'traceId' in row ? row.traceId : row.conversation,
    ),
  );
}

export function addTracesCommand(program: Command): void {
  const examples = [
    'traces list --period 2026-11',
    'traces list --period 2026-11 --where customer=acme --conversations',
  ];
  const traces = defineCommand(program, 'traces', 'Find the costliest traces and conversations', examples);
  addRangeOptions(
    defineCommand(traces, 'list', 'List traces by the cost of their matching calls, costliest first', examples),
  )
    .addOption(createWhereOption())
    .option('--conversations', 'list conversations instead')
    .addOption(createLimitOption())
    .action(runTraceList);
}
