import type { Command } from 'commander';
import type { OperationInput, OperationOutput } from '../../api/operations/index.js';
import { formatPlural } from '../../common/format.js';
import { addPeriods, getPeriodAt } from '../../common/time.js';
import { formatIsoRange, formatSeconds } from '../../common/time-format.js';
import { sleepUnlessAborted } from '../../common/timeout.js';
import { createPeriodOption, defineCommand, parseIntegerArgument } from '../command.js';
import { renderTable, wrapText } from '../layout.js';
import { isJsonOutput, joinBlocks, type Lines, printResult } from '../output.js';
import { createProgressBar } from '../progress.js';
import { type LedgerSession, openSession, runOperation } from '../session.js';
import { addAccessOptions, addAddressOptions, addRangeOptions } from '../source-options.js';
import { formatCommand, formatTimestamp, red } from '../text.js';
import { printReport } from './report.js';

type Source = OperationOutput<'addSource'>;
type SyncRequest = OperationInput<'syncSource'>;

const POLL_INTERVAL_MS = 400;

const addTailOptions = (command: Command): Command =>
  command
    .option(
      '--tail-seconds <number>',
      'how often `serve` fetches new spans, or 0 for never (default: 300)',
      parseIntegerArgument,
    )
    .option('--lookback-minutes <number>', 'how far back each tail run rereads (default: 60)', parseIntegerArgument);

const renderSourceNotes = ({ name, lastError, syncs, waivers }: Source): Lines => [
  lastError && wrapText(`${name} ${red('failed')} at ${formatTimestamp(lastError.at)}: ${lastError.message}`),
  syncs.map((sync) => `${name} has read ${sync.windowsDone} of ${sync.windows} windows from ${formatIsoRange(sync)}.`),
  waivers.map(({ period, actor, reason }) => wrapText(`${name} is waived for ${period} by ${actor}: ${reason}`)),
];

const renderSources = (sources: Source[]): Lines =>
  sources.length === 0
    ? 'There are no sources.'
    : joinBlocks(
        renderTable(sources, [
          { title: 'Source', cell: ({ name }) => name },
          { title: 'Type', cell: ({ type }) => type },
          { title: 'URL', cell: ({ url }) => url, optional: true },
          { title: 'Principal', cell: ({ principal }) => principal ?? '' },
          {
            title: 'Lag',
            cell: ({ lagSeconds }) => (lagSeconds === undefined ? 'never read' : formatSeconds(lagSeconds)),
          },
          { title: 'Complete', cell: ({ complete }) => complete.map(formatIsoRange).join(', ') },
        ]),
        sources.map(renderSourceNotes),
      );

function renderAddedSource({ name }: Source): Lines {
  const period = getPeriodAt(new Date());
  return [
    wrapText(`Source ${name} is added. A period now closes only when this source is complete for it, or is waived.`),
    `  ${formatCommand(`sources test ${name}`)}`,
    `  ${formatCommand(`sources sync ${name} --from ${addPeriods(period, -3)}-01 --to ${period}-01`)}`,
  ];
}

function renderSyncResult(name: string, { spans = 0, setAside, firstSpanAt }: OperationOutput<'syncSource'>): Lines {
  const earliest = firstSpanAt ? ` The earliest started at ${formatTimestamp(firstSpanAt)}.` : '';
  const rejected = setAside ? ` ${formatPlural(setAside, 'invalid span was', 'invalid spans were')} set aside.` : '';
  return [wrapText(`Read ${formatPlural(spans, 'span')} from ${name}.${earliest}${rejected}`), ''];
}

/** Draws the progress bar until `signal` aborts. A failed poll is ignored: the sync reports its own failure. */
async function watchSync({ call }: LedgerSession, { name, from, to }: SyncRequest, signal: AbortSignal): Promise<void> {
  const draw = createProgressBar('Fetching');
  while (process.stderr.isTTY && !signal.aborted) {
    const { items = [] } = await call('listSources', {}).catch(() => ({ items: undefined }));
    const { syncs = [] } = items.find((source) => source.name === name) ?? {};
    const progress = syncs.find((sync) => !sync.tail && sync.from.startsWith(from) && sync.to.startsWith(to));
    if (progress && !signal.aborted) draw(progress.windowsDone, progress.windows);
    await sleepUnlessAborted(POLL_INTERVAL_MS, signal);
  }
}

async function runSync(request: SyncRequest): Promise<void> {
  const session = await openSession({ temporal: true });
  const finished = new AbortController();
  const [result] = await Promise.all([
    session.call('syncSource', request).finally(() => finished.abort()),
    watchSync(session, request, finished.signal),
  ]);
  await printResult(result, () => renderSyncResult(request.name, result));
  if (!isJsonOutput()) await printReport(session, {});
}

export function addSourcesCommand(program: Command): void {
  const sources = defineCommand(program, 'sources', 'Fetch spans from the stores that already keep them', [
    'sources add traces --type clickhouse --url http://clickhouse:8123',
    'sources sync traces --from 2026-10-01 --to 2027-01-01',
  ]);

  const add = defineCommand(sources, 'add <name>', 'Add a source. While `serve` runs, it fetches new spans.', [
    'sources add traces --type clickhouse --url https://clickhouse:8443 --user reader --secret-env CLICKHOUSE_PASSWORD',
    'sources add archive --type s3 --url s3://telemetry/traces',
    'sources add gateway --type litellm --url postgres://reader@db/litellm --secret-file litellm-password.txt',
  ]);
  addTailOptions(addAccessOptions(addAddressOptions(add, true))).action(
    async (name: string, options: Omit<OperationInput<'addSource'>, 'name'>) =>
      printResult(await runOperation('addSource', { name, ...options }), renderAddedSource),
  );

  defineCommand(sources, 'list', 'List sources, with their lag, complete ranges and last error', [
    'sources list',
  ]).action(async () => printResult((await runOperation('listSources', {})).items, renderSources));

  defineCommand(sources, 'test <name>', "Check a source's address and credentials", ['sources test traces']).action(
    async (name: string) =>
      printResult(await runOperation('testSource', { name }), ({ retentionHours }) => [
        `Source ${name} is reachable, and accepts its credentials.`,
        retentionHours !== undefined && `It keeps spans for ${formatSeconds(retentionHours * 3600)}.`,
      ]),
  );

  const sync = defineCommand(
    sources,
    'sync <name>',
    'Fetch a range of days, post it and print the report. It fails unless the whole range was read. Repeating it resumes an interrupted sync, and counts nothing twice.',
    ['sources sync traces --from 2026-11-01 --to 2026-12-01'],
  );
  addRangeOptions(sync, true).action((name: string, range: Omit<SyncRequest, 'name'>) => runSync({ name, ...range }));

  const set = defineCommand(sources, 'set <name>', "Change a source's credentials, retention or tail", [
    'sources set traces --retention-days 90',
  ]);
  addTailOptions(addAccessOptions(set)).action(async (name: string, options: object) =>
    printResult(await runOperation('updateSource', { name, ...options }), () => `Source ${name} is updated.`),
  );

  defineCommand(sources, 'waive <name>', 'Let a period close although a source is not complete for it', [
    'sources waive traces --period 2026-11 --reason "The store lost 3 November"',
  ])
    .addOption(createPeriodOption('the month').makeOptionMandatory())
    .requiredOption('--reason <text>', 'recorded with the waiver')
    .action(async (name: string, options: Omit<OperationInput<'waiveSource'>, 'name'>) =>
      printResult(
        await runOperation('waiveSource', { name, ...options }),
        ({ period }) => `Source ${name} no longer blocks the close of ${period}.`,
      ),
    );

  defineCommand(sources, 'remove <name>', 'Remove a source. The spans that it fetched stay in the ledger.', [
    'sources remove traces',
  ]).action(async (name: string) =>
    printResult(await runOperation('removeSource', { name }), () => `Source ${name} is removed.`),
  );
}
